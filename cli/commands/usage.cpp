// The command usage.
#include <fmt/core.h>

#include "cli/commands/site_commands.hpp"
#include "cli/display/terminal.hpp"
#include "libhtcgrid/base/csv.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/json/json.hpp"

namespace htcgrid::cli {
namespace {

std::string as_csv(std::span<const Usage> entries) {
    std::string text = "user,project,tasks,used_core_hours,idle_core_hours\n";
    for (const Usage& usage : entries) {
        text += format_csv_row({printable(usage.user), printable(usage.project), std::to_string(usage.tasks),
                                fmt::format("{:.6f}", usage.used_core_hours),
                                fmt::format("{:.6f}", usage.idle_core_hours)});
    }
    return text;
}

TableRow as_row(const Usage& usage) {
    const double all = usage.used_core_hours + usage.idle_core_hours;
    return {usage.user.empty() ? "(shared)" : usage.user,
            usage.project.empty() ? "-" : usage.project,
            with_commas(usage.tasks),
            fmt::format("{:.3f}", usage.used_core_hours),
            fmt::format("{:.3f}", usage.idle_core_hours),
            all > 0 ? fmt::format("{:.0f}%", 100 * usage.used_core_hours / all) : "-"};
}

std::string as_text(std::span<const Usage> entries) {
    std::vector<TableRow> rows{{"USER", "PROJECT", "TASKS", "CORE-HOURS USED", "LEFT IDLE", "SHARE USED"}};
    Usage total{.user = "(all)"};
    for (const Usage& usage : entries) {
        rows.push_back(as_row(usage));
        total.tasks += usage.tasks;
        total.used_core_hours += usage.used_core_hours;
        total.idle_core_hours += usage.idle_core_hours;
    }
    if (entries.size() > 1) rows.push_back(as_row(total));
    return format_table(rows);
}

}  // namespace

int show_usage(const UsageCommand& command) {
    api::Gateway gateway = api::Gateway::from_environment();
    gateway.choose_users(command.users);
    const api::UsageList list = gateway.usage(command.since, command.site);
    if (command.json) {
        print_line(api::to_json(list));
    } else {
        print(command.csv ? as_csv(list.usage) : as_text(list.usage));
    }
    return exit_success;
}

}  // namespace htcgrid::cli
