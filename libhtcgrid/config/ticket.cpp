#include "libhtcgrid/config/ticket.hpp"

#include "libhtcgrid/config/toml_file.hpp"
#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/system/files.hpp"

namespace htcgrid {

void write_ticket(const fs::path& file, const Ticket& ticket) {
    std::string dispatchers;
    for (const Address& address : ticket.dispatchers) {
        dispatchers += (dispatchers.empty() ? "" : ",") + to_string(address);
    }
    replace_file(file, fmt::format("partition = {}\nsecret = {}\ndispatchers = {}\ncertificate = {}\n",
                                   static_cast<std::int64_t>(ticket.partition), toml_quote(ticket.secret),
                                   toml_quote(dispatchers), toml_quote(ticket.certificate)));
}

Ticket read_ticket(const fs::path& file) {
    Ticket ticket;
    using Text = const std::string&;
    const auto read_partition = [&](Text text) {
        ticket.partition = PartitionId{to_integer<std::int64_t>(text).value_or(0)};
    };
    const auto read_dispatchers = [&](Text text) {
        for (const auto entry : split(text, ',')) ticket.dispatchers.push_back(parse_address(trim(entry)));
    };
    read_toml_file(file, {{"partition", read_partition},
                          {"secret", [&](Text text) { ticket.secret = text; }},
                          {"dispatchers", read_dispatchers},
                          {"certificate", [&](Text text) { ticket.certificate = text; }}});
    if ((fs::status(file).permissions() & (fs::perms::group_all | fs::perms::others_all)) !=
        fs::perms::none) {
        refuse("other users can read the secret in {}: run chmod 600 on it", quote(file.native()));
    }
    if (ticket.partition == PartitionId{} || ticket.secret.empty() || ticket.dispatchers.empty() ||
        ticket.certificate.empty()) {
        refuse("{} is not a whole ticket: make one with 'htcgridd ticket'", quote(file.native()));
    }
    return ticket;
}

}  // namespace htcgrid
