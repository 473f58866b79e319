#include "libhtcgrid/config/ticket.hpp"

#include <algorithm>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/files.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/url.hpp"
#include "libhtcgrid/config/toml_file.hpp"

namespace htcgrid {

std::vector<Address> order_for_partition(std::vector<Address> dispatchers, PartitionId partition) {
    if (dispatchers.size() < 2) return dispatchers;
    // The first choice rotates. So does the second, or one dispatcher would get all the load of a dead one.
    const std::int64_t count = std::ssize(dispatchers);
    const auto rest = dispatchers.begin() + 1;
    std::ranges::rotate(dispatchers, dispatchers.begin() + number(partition) % count);
    std::rotate(rest, rest + number(partition) / count % (count - 1), dispatchers.end());
    return dispatchers;
}

std::string ticket_text(const Ticket& ticket) {
    std::string dispatchers;
    for (const Address& address : ticket.dispatchers) {
        dispatchers += (dispatchers.empty() ? "" : ",") + to_string(address);
    }
    return fmt::format("partition = {}\nsecret = {}\ndispatchers = {}\ncertificate = {}\n",
                       number(ticket.partition), toml_quote(ticket.secret), toml_quote(dispatchers),
                       toml_quote(ticket.certificate));
}

void write_ticket(const fs::path& file, const Ticket& ticket) {
    replace_file(file, ticket_text(ticket));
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
        refuse("other users can read the secret in {}", quote(file.native()), Remedy{"run chmod 600 on it"});
    }
    if (ticket.partition == PartitionId{} || ticket.secret.empty() || ticket.dispatchers.empty() ||
        ticket.certificate.empty()) {
        refuse("{} is not a whole ticket", quote(file.native()), Remedy{"make one with 'htcgrid ticket'"});
    }
    return ticket;
}

}  // namespace htcgrid
