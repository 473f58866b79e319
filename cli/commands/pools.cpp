// The command resource, for pools such as licences.
#include <fmt/core.h>

#include "cli/commands/gateway_commands.hpp"
#include "cli/display/terminal.hpp"
#include "cli/gateway/htcgridd.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/json/json.hpp"

namespace htcgrid::cli {

int set_pool(const SetPoolCommand& command) {
    const std::string name = lower_case(command.name);
    check_resource_name(name);
    const Amount amount = to_amount(parse_number(command.amount), "the amount");
    api::Gateway gateway = api::Gateway::from_environment();
    if (const Home* const home = gateway.transport().home()) ensure_up(*home);
    gateway.set_pool(name, to_number(amount));
    note(fmt::format("The pool {0} holds {1}. A task takes from it with --resource {0}=AMOUNT.", name,
                     to_number(amount)));
    return exit_success;
}

int remove_pool(const NameArgument& command) {
    api::Gateway::from_environment().remove_pool(lower_case(command.name));
    return exit_success;
}

int list_pools(const JsonOption& command) {
    const api::PoolList list = api::Gateway::from_environment().pools();
    if (command.json) {
        print_line(api::to_json(list));
        return exit_success;
    }
    std::vector<TableRow> rows{{"RESOURCE", "AMOUNT", "IN USE"}};
    for (const Pool& pool : list.resources)
        rows.push_back({pool.name, fmt::format("{}", pool.amount), fmt::format("{}", pool.used)});
    if (list.resources.empty()) {
        note("There are no pools. 'htcgrid resource set NAME AMOUNT' makes one.");
    } else {
        print(format_table(rows));
    }
    return exit_success;
}

}  // namespace htcgrid::cli
