// The commands admin share set, list and remove.
#include <fmt/ranges.h>

#include "cli/commands/admin_commands.hpp"
#include "cli/display/terminal.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::cli {
namespace {

api::ShareList read_shares(api::Gateway& gateway) {
    return api::parse_reply<api::ShareList>(ask_as_admin(gateway, "GET", "shares"));
}

void require_holder(const ShareCommand& command) {
    if (command.holder.name.empty())
        refuse("name whose share it is, with --user, --group, --project or --each-user");
}

/// Returns text such as "12 of 100", or only the first part if there is no limit.
std::string use_of_limit(const auto& used, const auto& limit, const auto& format) {
    return limit ? fmt::format("{} of {}", format(used), format(*limit)) : format(used);
}

TableRow share_row(const api::ShareStatus& share, const ShareTerms& terms) {
    const auto plain = [](auto value) { return fmt::format("{}", value); };
    const auto rounded = [](double value) { return fmt::format("{:.2f}", value); };
    const bool is_for_each = share.kind == ShareKind::user && share.name == each_user;
    const bool competes = terms.weight || share.kind == ShareKind::user;
    return {std::string{name_of(share.kind)},
            is_for_each ? "(each)" : share.name,
            share.group.empty() ? "-" : share.group,
            competes ? plain(terms.weight.value_or(1)) : "-",
            rounded(share.recent_cores),
            use_of_limit(share.cores, terms.max_cores, plain),
            use_of_limit(share.devices, terms.max_gpus, plain),
            use_of_limit(share.stored, terms.max_stored, format_size),
            terms.core_hours ? use_of_limit(share.spent_core_hours, terms.core_hours, rounded) : "-",
            fmt::format("{}", fmt::join(terms.members, ","))};
}

}  // namespace

int set_share(const ShareCommand& command) {
    require_holder(command);
    if (command.changes.empty())
        refuse("name a weight or a limit to set", Remedy{"see 'htcgrid admin share set --help'"});
    api::Gateway gateway = api::Gateway::from_environment();
    api::ShareRequest request;
    static_cast<ShareHolder&>(request) = command.holder;
    for (const Share& share : read_shares(gateway).shares) {
        if (share == command.holder) static_cast<Share&>(request) = share;
    }
    for (const auto& change : command.changes) change(request);
    ask_as_admin(gateway, "PUT", "shares", api::to_json(request));
    note(
        fmt::format("The share of {} has {}.", describe_holder(request), printable(describe_terms(request))));
    return exit_success;
}

int remove_share(const ShareCommand& command) {
    require_holder(command);
    api::Gateway gateway = api::Gateway::from_environment();
    ask_as_admin(gateway, "POST", "shares/remove", api::to_json(command.holder));
    return exit_success;
}

int list_shares(const JsonOption& command) {
    api::Gateway gateway = api::Gateway::from_environment();
    const api::ShareList list = read_shares(gateway);
    if (command.json) {
        print_line(api::to_json(list));
        return exit_success;
    }
    ShareTable table;
    for (const Share& share : list.shares) table.terms[share] = share;
    std::vector<TableRow> rows{{"KIND", "NAME", "GROUP", "WEIGHT", "RECENT CORES", "CORES", "GPUS", "STORED",
                                "CORE-HOURS", "MEMBERS"}};
    for (const api::ShareStatus& share : list.shares) rows.push_back(share_row(share, table.terms_of(share)));
    list.shares.empty() ? note("There are no shares, and nobody has used anything.")
                        : print(format_table(rows));
    return exit_success;
}

}  // namespace htcgrid::cli
