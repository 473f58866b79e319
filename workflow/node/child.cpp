#include "workflow/node/child.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <map>
#include <thread>

#include "libhtcgrid/base/background.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/gpus.hpp"
#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/base/process_tree.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/container/runtime.hpp"
#include "libhtcgrid/model/resource_set.hpp"
#include "workflow/condor/tasks.hpp"

namespace htcgrid::workflow {
namespace {

std::vector<std::string> merged_environment(const wire::Program& program,
                                            const std::vector<std::string>& given) {
    std::map<std::string, std::string> entries;
    for (const std::string& entry : given) entries[entry.substr(0, entry.find('='))] = entry;
    for (const wire::Variable& variable : program.environment())
        entries[variable.name()] = variable.name() + "=" + variable.value();
    entries["PWD"] = "PWD=" + program.directory();
    std::vector<std::string> merged;
    merged.reserve(entries.size());
    for (auto& entry : entries) merged.push_back(std::move(entry.second));
    return merged;
}

Fd open_for_output(const fs::path& path) {
    if (path.empty()) return {};
    // If a directory cannot be made, opening the file gives the cause.
    std::error_code ignored;
    fs::create_directories(path.parent_path(), ignored);
    return open_file(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY, 0666);
}

bool has_children() {
    pid_t reaped = 0;
    while ((reaped = ::waitpid(-1, nullptr, WNOHANG)) > 0) {
    }
    return reaped == 0;
}

/// The node's next step may read what these processes write. The shepherd ends the idle ones after the last
/// step. Returns false if the deadline comes first.
bool await_background(Clock::time_point deadline) {
    BackgroundProgress progress;
    while (has_children()) {
        const Activity activity = measure_activity(ProcessTree{}.descendants(::getpid()));
        if (progress.classify(activity, Clock::now()) != BackgroundProgress::State::working) return true;
        if (Clock::now() >= deadline) return false;
        std::this_thread::sleep_for(BackgroundProgress::sample_interval);
    }
    return true;
}

/// Returns the child's wait status, or nothing if the deadline comes first.
std::optional<int> await_exit(pid_t child, Clock::time_point deadline) {
    const SignalWaiter signals{SIGCHLD};
    for (;;) {
        // Its orphans come to us, and must be collected as they end.
        int status = 0;
        for (pid_t ended = 0; (ended = ::waitpid(-1, &status, WNOHANG)) > 0;) {
            if (ended == child) return status;
        }
        if (Clock::now() >= deadline) return std::nullopt;
        static_cast<void>(
            signals.wait(std::min<Clock::duration>(deadline - Clock::now(), std::chrono::hours{1})));
    }
}

void end_descendants(Duration grace) {
    const auto signal_all = [](int signal) {
        for (const ProcessStatus& process : ProcessTree{}.descendants(::getpid()))
            ::kill(process.pid, signal);
    };
    signal_all(SIGTERM);
    poll_until([] { return !has_children(); }, grace);
    for (; has_children(); std::this_thread::sleep_for(std::chrono::milliseconds{10})) signal_all(SIGKILL);
}

}  // namespace

int run_child(const wire::Program& program, const std::vector<std::string>& environment) {
    return run_child_within({}, program, environment).value_or(-SIGKILL);
}

std::optional<int> run_child_within(const TimeLimit& time, const wire::Program& program,
                                    const std::vector<std::string>& environment) {
    if (::chdir(program.directory().c_str()) != 0) fail_on_file("enter the directory", program.directory());
    const bool is_one_file = !program.stdout_path().empty() && program.stdout_path() == program.stderr_path();
    const Fd input =
        program.stdin_path().empty() ? Fd{} : open_file(program.stdin_path(), O_RDONLY | O_NOCTTY);
    const Fd out = open_for_output(program.stdout_path());
    const Fd err = is_one_file ? Fd{} : open_for_output(program.stderr_path());
    const auto stream = [](const Fd& file, int ours) { return file ? file.get() : ours; };
    const std::string& name = program.arguments(0);
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t child = 0;
    try {
        child = start_process({.program = name,
                               .arguments = {program.arguments().begin(), program.arguments().end()},
                               .environment = merged_environment(program, environment),
                               .streams = std::array{stream(input, STDIN_FILENO), stream(out, STDOUT_FILENO),
                                                     stream(is_one_file ? out : err, STDERR_FILENO)},
                               .is_attached = true});
    } catch (const FileError& error) {
        fail_to_execute(name, name, error.number());
    }
    const auto deadline = time.limit > Duration{} ? Clock::now() + time.limit : Clock::time_point::max();
    const std::optional<int> status = await_exit(child, deadline);
    if (status && await_background(deadline))
        return WIFEXITED(*status) ? WEXITSTATUS(*status) : -WTERMSIG(*status);
    end_descendants(time.grace);
    return std::nullopt;
}

std::optional<int> run_child_in_container(const TimeLimit& time, const wire::Proc& proc,
                                          wire::Program program, const std::vector<std::string>& environment,
                                          const fs::path& cache) {
    const auto run_step = [&](const Invocation& step, const fs::path& out, const fs::path& err) {
        wire::Program command;
        for (const std::string& word : step.arguments) command.add_arguments(word);
        command.set_directory(program.directory());
        command.set_stdout_path(out);
        command.set_stderr_path(err);
        return run_child(command, container::entries_of(step.environment)) == 0;
    };
    TaskSpec task;
    set_container(task, proc);
    ContainerSetting setting{.directory = program.directory(),
                             .given_variables = {gpu_variables.begin(), gpu_variables.end()},
                             .has_devices = needs_devices(resources_of(proc.resources(), {}))};
    for (const wire::Variable& variable : program.environment())
        setting.given_variables.insert(variable.name());
    Invocation inside{{program.arguments().begin(), program.arguments().end()},
                      container::parse_environment(merged_environment(program, environment))};
    const container::PreparedContainer run{
        task.container.value_or(Container{}),
        std::move(setting),
        std::move(inside),
        cache,
        {run_step, [] { std::this_thread::sleep_for(std::chrono::milliseconds{50}); }}};
    program.clear_arguments();
    program.clear_environment();
    for (const std::string& word : run.invocation().arguments) program.add_arguments(word);
    const std::optional<int> result =
        run_child_within(time, program, container::entries_of(run.invocation().environment));
    if (!result) run.remove();
    return result;
}

}  // namespace htcgrid::workflow
