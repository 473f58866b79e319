#include "launcher/shepherd/steps.hpp"

#include <fcntl.h>

#include <algorithm>

#include "libhtcgrid/model/stages.hpp"
#include "libhtcgrid/system/process.hpp"
#include "schemas/workflow.pb.h"

namespace htcgrid::node {

bool can_take_shortcut(const wire::Step& step) {
    return step.has_shortcut() && std::ranges::all_of(step.sources(), [](const wire::Variable& source) {
               return file_stamp(source.name()) == source.value();
           });
}

wire::Program write_orders(const Sandbox& sandbox, const wire::Command& command, const wire::RunTask& task,
                           const std::vector<std::string>& bare_environment) {
    wire::NodeOrders orders;
    *orders.mutable_attempt() = task.attempt();
    *orders.mutable_step() = task.detail().step();
    *orders.mutable_dag_status() = task.detail().dag_status();
    wire::ResourceRequest& resources = *orders.mutable_resources();
    resources.set_cpus(task.cores());
    resources.set_memory(command.memory());
    resources.set_gpus(command.gpus());
    resources.set_time_limit_ms(command.time_limit_ms());
    orders.mutable_bare_environment()->Add(bare_environment.begin(), bare_environment.end());
    orders.set_gateway_home(environment_variable("HTCGRID_HOME").value_or(""));
    const fs::path file = sandbox.root() / "orders";
    write_all(open_file(file, O_WRONLY | O_CREAT | O_TRUNC).get(), orders.SerializeAsString(), file);

    static const fs::path runner = sibling_program(node_program);
    wire::Program program;
    program.add_arguments(runner);
    program.add_arguments(sandbox.root());
    program.set_directory(sandbox.root());
    program.set_inherits_environment(true);
    return program;
}

void read_report(const Sandbox& sandbox, wire::Result& result) {
    if (result.ending() != wire::EXITED || result.exit_code() != 0) return;
    wire::NodeReport report;
    const auto text = try_read_file(sandbox.root() / "report");
    if (!text || !report.ParseFromString(*text)) {
        report.set_ending(wire::COULD_NOT_START);
        report.set_detail("htcgrid-node has left no report");
    }
    result.set_ending(report.ending());
    if (!report.detail().empty()) result.set_detail(report.detail());
    result.clear_exit_code();
    if (report.ending() == wire::SIGNALLED) result.set_signal(-report.result());
    if (report.ending() == wire::EXITED) result.set_exit_code(report.result());
    if (report.has_deferral()) {
        result.set_next_step(wire::DEFER);
        *result.mutable_deferral() = report.deferral();
    }
    if (!report.submits_child()) return;
    if (const auto problem = sandbox.collect(std::array{std::string{"plan"}}, result)) {
        result.set_ending(wire::OUTPUT_FAILED);
        result.set_detail(*problem);
    } else {
        result.set_next_step(wire::SUBMIT_CHILD);
    }
}

}  // namespace htcgrid::node
