#include "launcher/shepherd/container.hpp"

#include <sys/prctl.h>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/gpus.hpp"

namespace htcgrid::node {
namespace {

/// While this lives, the shepherd adopts no orphans. Podman's first command leaves a process that all its
/// containers need, and which must not be taken for a part of this task.
class SubreaperPause {
public:
    SubreaperPause() { ::prctl(PR_SET_CHILD_SUBREAPER, 0); }
    SubreaperPause(const SubreaperPause&) = delete;
    SubreaperPause& operator=(const SubreaperPause&) = delete;
    ~SubreaperPause() { ::prctl(PR_SET_CHILD_SUBREAPER, 1); }
};

std::set<std::string> given_to_container(const Environment& environment, const TaskSpec& task,
                                         const SharedSpec& shared) {
    std::set<std::string> names{"OMP_NUM_THREADS", "X509_USER_PROXY", "BEARER_TOKEN_FILE"};
    names.insert(gpu_variables.begin(), gpu_variables.end());
    if (task.clean_environment != true)
        names.insert(shared.given_variables.begin(), shared.given_variables.end());
    for (const auto& [name, value] : environment) {
        if (name.starts_with("HTCGRID_") || task.environment.contains(name) ||
            task.private_variables.contains(name))
            names.insert(name);
    }
    return names;
}

}  // namespace

container::PreparedContainer put_in_container(TaskProcess& process, const TaskSpec& task,
                                              const SharedSpec& shared, const AttemptSetting& setting,
                                              const HelperRunner& helpers) {
    const auto run_step = [&](const Invocation& step, const fs::path& out, const fs::path& err) {
        const SubreaperPause subreaper_pause;
        return helpers.run(
            {.arguments = step.arguments, .environment = container::entries_of(step.environment)}, out, err);
    };
    // The last task's directory may be gone, and a runtime does not start in such a one.
    if (::chdir(process.directory.c_str()) != 0) fail_on_file("enter the directory", process.directory);
    Invocation program{std::move(process.arguments), container::parse_environment(process.environment)};
    ContainerSetting inside{.directory = fs::path{process.directory}.lexically_normal(),
                            .given_variables = given_to_container(program.environment, task, shared),
                            .has_devices = !setting.order.devices().empty(),
                            .umask = task.umask.value_or(022)};
    container::PreparedContainer run{
        task.container.value_or(Container{}),
        std::move(inside),
        std::move(program),
        setting.node.scratch(),
        {run_step, [&] { helpers.launcher.pause(std::chrono::milliseconds{50}); }}};
    process.arguments = run.invocation().arguments;
    process.environment = container::entries_of(run.invocation().environment);
    return run;
}

}  // namespace htcgrid::node
