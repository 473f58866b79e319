#include "workflow/coupled/launch.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "libhtcgrid/model/catalogue.hpp"
#include "libhtcgrid/model/task_spec.hpp"
#include "libhtcgrid/remote/ssh.hpp"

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

TaskSpec task_of(const Component& component, const ComponentPlacement& placement) {
    Resources whole_nodes = placement.resources;
    whole_nodes.mode = NodeMode::co;
    TaskSpec task{.name = component.name,
                  .command = command_of(component, placement),
                  .resources = difference({}, whole_nodes),
                  .site = placement.site->name,
                  .environment = component.environment,
                  .outputs = component.outputs,
                  .bare_scratch = true,
                  .exit_rules = ExitRules{.abort_on_failure = true},
                  .reservation = component.reservation,
                  .processes = component.processes};
    std::ranges::copy(component.arguments, std::back_inserter(task.command));
    task.environment.emplace("OMP_NUM_THREADS", "1");
    if (component.start == StartMethod::plain) task.environment.emplace("HTCGRID_RANK", "0");
    return task;
}

}  // namespace

std::vector<std::string> command_of(const Component& component, const ComponentPlacement& placement,
                                    std::string_view mpi_options) {
    const std::string& path =
        placement.installed_program == nullptr ? component.program : placement.installed_program->path;
    const std::string setup =
        placement.installed_program == nullptr ? "" : placement.installed_program->setup;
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

void add_components(JobDescription& job, const CoupledJob& coupled,
                    std::span<const ComponentPlacement> placements) {
    job.gang = coupled.coupling;
    job.literal_braces = job.may_exceed_memory = true;
    for (std::size_t i = 0; i < placements.size(); ++i)
        job.tasks.push_back(task_of(coupled.components.at(i), placements[i]));
}

}  // namespace htcgrid::workflow
