// The commands up, down, env and info.
#include <fmt/core.h>

#include "cli/commands/gateway_commands.hpp"
#include "cli/display/site_tables.hpp"
#include "cli/gateway/htcgridd.hpp"
#include "cli/submission/batch_script.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/client/own_account.hpp"
#include "libhtcgrid/json/fields.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/model/explain.hpp"
#include "libhtcgrid/model/validate.hpp"

namespace htcgrid::cli {
namespace {

void print_section(const std::vector<TableRow>& rows) {
    if (rows.size() > 1) print("\n" + format_table(rows));
}

void print_overview(const Overview& view) {
    print_line(fmt::format("{}: {} busy, {} free ({:.0f}% used)", count_of(view.slots.total, "slot"),
                           view.slots.busy, view.slots.free, 100 * view.utilisation));
    for (const QueueLoad& queue : view.load.queues) {
        if (queue.name != default_queue || queue.waiting == 0 || !queue.estimated_wait) continue;
        print_line(fmt::format("{} waiting, for an estimated {}", count_of(queue.waiting, "task"),
                               format_duration(*queue.estimated_wait)));
    }
    if (const auto& disk = view.disk) {
        print_line(fmt::format("Disk: {} in the database, {} of files{}", format_size(disk->database),
                               format_size(disk->files),
                               disk->free ? fmt::format(", {} free", format_size(*disk->free)) : ""));
    }
    if (view.problem) print_line("Problem: " + *view.problem);
    for (const std::string& warning : view.warnings) print_line("Warning: " + printable(warning));
    std::vector<TableRow> sites = site_rows(view.sites);
    std::vector<TableRow> partitions = partition_rows(view.partitions);
    std::vector<TableRow> queues{{"OWNER", "PROJECT", "MODE", "JOBS", "TASKS"}};
    for (const QueueInfo& queue : view.queues) {
        queues.push_back({queue.owner, queue.project.empty() ? "-" : queue.project,
                          std::string{name_of(queue.mode)}, with_commas(queue.jobs),
                          format_counts(queue.counts)});
    }
    std::vector<TableRow> processes{{"PROCESS", "PID"}};
    for (const ProcessInfo& process : view.processes)
        processes.push_back({process.role, std::to_string(process.pid)});
    for (const auto* section : {&sites, &partitions, &queues, &processes}) print_section(*section);
}

/// These need no running gateway, since sbatch starts one as `submit` does.
int print_slurm_exports(bool as_json) {
    const std::string commands = slurm_commands_in(installation_prefix());
    if (!fs::exists(commands + "/sbatch"))
        refuse("htcgrid's Slurm commands are not installed in {}", quote(commands));
    std::string path = commands;
    const std::string before = environment_variable("PATH").value_or(std::string{default_search_path});
    for (const std::string_view entry : split(before, ':')) {
        if (entry != commands) path += fmt::format(":{}", entry);
    }
    print_line(as_json ? api::to_json(api::CommandExports{path}) : "export PATH=" + shell_quote(path));
    return exit_success;
}

}  // namespace

int up(const UpCommand& command) {
    std::vector<std::string> arguments{"up"};
    if (command.slots) arguments.insert(arguments.end(), {"--slots", std::to_string(*command.slots)});
    for (const std::string& resource : command.resources) arguments.push_back("--resource=" + resource);
    if (command.takes_over) arguments.emplace_back("--take-over");
    if (command.upgrades_database) arguments.emplace_back("--upgrade-database");
    if (command.opens_grid) arguments.emplace_back("--grid");
    if (command.grid_security)
        arguments.insert(arguments.end(), {"--grid-security", fs::absolute(*command.grid_security)});
    if (command.https_port)
        arguments.insert(arguments.end(), {"--https-port", std::to_string(*command.https_port)});
    if (command.gram_port)
        arguments.insert(arguments.end(), {"--gram-port", std::to_string(*command.gram_port)});
    return call_htcgridd(Home::from_environment(), std::move(arguments));
}

int down(const NoOptions& /*command*/) {
    return call_htcgridd(Home::from_environment(), {"down"});
}

int env(const EnvCommand& command) {
    if (command.slurm) return print_slurm_exports(command.json);
    const Home home = Home::from_environment();
    home.require_up();
    auto exports = api::parse_reply<api::Exports>(try_read_file(home.grid_exports()).value_or("{}"));
    exports.database = read_piece(home.conninfo(), 0, 65536);
    std::string lines;
    for_each_field(exports, [&](const char* name, const std::optional<std::string>& value) {
        if (value) lines += fmt::format("export {}={}\n", name, shell_quote(*value));
    });
    print(command.json ? api::to_json(exports) + "\n" : lines);
    return exit_success;
}

int show_info(const InfoCommand& command) {
    const Overview view = api::Gateway::from_environment().info(!command.format);
    if (command.format) {
        print(info::format_load(view.load, *command.format));
    } else {
        command.json ? print_line(api::to_json(view)) : print_overview(view);
    }
    return exit_success;
}

}  // namespace htcgrid::cli
