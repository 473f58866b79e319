#include "workflow/coupled/launch.hpp"

#include <fmt/core.h>

#include "libhtcgrid/model/catalogue.hpp"
#include "libhtcgrid/system/ssh.hpp"
#include "workflow/workflow_graph.hpp"

namespace htcgrid::workflow {
namespace {

/// The script exits with the status of the first copy that fails, and the shepherd then ends the others. Each
/// copy reports its status through a pipe, since `wait -n` misses those that end early. A copy that does not
/// report has been killed, most likely by a scheduler's SIGTERM.
std::string start_copies(int copies, const std::string& program) {
    return fmt::format(R"(exec 3>&1
for ((told = 0; told < {0}; told++)); do read -r status || exit 143; [ "$status" = 0 ] || exit "$status"; done < <(
    for ((rank = 0; rank < {0}; rank++)); do {{ HTCGRID_RANK=$rank {1} "$@" >&3 3>&-; echo $?; }} & done
    wait))",
                       copies, program);
}

wire::Step step_of(const Component& component, const ComponentPlacement& placement) {
    wire::Step step;
    step.set_aborts_on_failure(true);
    step.mutable_staged_files()->mutable_outputs()->Add(component.outputs.begin(), component.outputs.end());
    wire::Program& program = *step.mutable_shortcut();
    for (const std::string& word : command_of(component, placement)) program.add_arguments(word);
    program.mutable_arguments()->Add(component.arguments.begin(), component.arguments.end());
    program.set_inherits_environment(true);
    std::map<std::string, std::string> variables = component.environment;
    variables.emplace("OMP_NUM_THREADS", "1");
    if (component.start == StartMethod::plain) variables.emplace("HTCGRID_RANK", "0");
    for (const auto& [name, value] : variables) {
        wire::Variable& variable = *program.add_environment();
        variable.set_name(name);
        variable.set_value(value);
    }
    return step;
}

}  // namespace

std::vector<std::string> command_of(const Component& component, const ComponentPlacement& placement,
                                    std::string_view mpi_options) {
    const std::string& path =
        placement.installation == nullptr ? component.program : placement.installation->path;
    const std::string setup = placement.installation == nullptr ? "" : placement.installation->setup;
    std::string start = fmt::format(R"(exec {} "$@")", shell_path(path));
    if (component.start == StartMethod::mpi) {
        start = fmt::format(R"(exec {} {} -n {} {} "$@")",
                            placement.site->definition.value_or(SiteDefinition{}).mpiexec, mpi_options,
                            component.processes, shell_path(path));
    } else if (component.processes > 1) {
        start = start_copies(component.processes, shell_path(path));
    } else if (setup.empty() && !path.starts_with("~/")) {
        return {path};  // Without a shell, a failure to start is reported as such.
    }
    return {"/bin/bash", setup.empty() ? "-c" : "-lc", setup_prologue(setup) + start, component.name};
}

wire::Plan compile_coupled_job(const CoupledJob& job, std::span<const ComponentPlacement> placements) {
    wire::Plan spec;
    wire::Plan::Coupling& coupling = *spec.mutable_coupling();
    coupling.set_timeout_ms(std::chrono::ceil<std::chrono::milliseconds>(job.coupling.timeout).count());
    coupling.set_tries(job.coupling.tries);
    coupling.set_begin_s(std::chrono::ceil<std::chrono::seconds>(job.coupling.begin.value_or(Timestamp{}))
                             .time_since_epoch()
                             .count());
    for (std::size_t i = 0; i < placements.size(); ++i) {
        const Component& component = job.components.at(i);
        wire::Plan::Task& task = *spec.add_tasks();
        task.set_name(component.name);
        *task.mutable_step() = step_of(component, placements[i]);
        wire::Plan::TaskGroup& group = *spec.add_task_groups();
        group.set_tasks(1);
        *group.mutable_resources() = request_of(placements[i].resources);
        group.set_site(placements[i].site->name);
        group.set_nodes(placements[i].resources.nodes);
        group.set_processes(component.processes);
        group.set_reservation(component.reservation);
    }
    return spec;
}

}  // namespace htcgrid::workflow
