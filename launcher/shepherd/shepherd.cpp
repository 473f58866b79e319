#include "launcher/shepherd/shepherd.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "launcher/shepherd/guest.hpp"
#include "launcher/shepherd/layout.hpp"
#include "launcher/shepherd/sandbox.hpp"
#include "launcher/shepherd/shared_file.hpp"
#include "launcher/shepherd/spawn.hpp"
#include "launcher/shepherd/steps.hpp"
#include "launcher/shepherd/watch.hpp"
#include "libhtcgrid/model/explain.hpp"
#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/stages.hpp"

namespace htcgrid::node {
namespace {

constexpr int launcher_socket = 3;

Fd block_signals_and_watch_children() {
    sigset_t signals{};
    sigfillset(&signals);
    ::pthread_sigmask(SIG_SETMASK, &signals, nullptr);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    return Fd{::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK)};
}

Fd open_stdin(const std::string& path) {
    // Without O_NONBLOCK a named pipe that nobody writes would hang the slot.
    Fd file = open_file(path, O_RDONLY | O_NOCTTY | O_NONBLOCK);
    ::fcntl(file.get(), F_SETFL, O_RDONLY);
    return file;
}

bool ended_by_itself(const wire::Result& result) {
    return result.ending() == wire::EXITED || result.ending() == wire::SIGNALLED;
}

void set_failure(wire::Result& result, wire::Ending ending, const std::string& detail) {
    result.set_ending(ending);
    result.set_detail(detail);
}

/// Returns the first missing path among those that the task needs to start.
std::optional<fs::path> missing_path(const TaskSpec& spec) {
    const fs::path directory = spec.directory;
    std::vector<fs::path> needed{directory, directory / spec.stdin_path};
    if (spec.arguments.at(0).find('/') != std::string::npos)
        needed.push_back(directory / spec.arguments.front());
    for (const StreamSpec* const stream : {&spec.out, &spec.err}) {
        if (!stream->path.empty()) needed.push_back((directory / stream->path).parent_path().parent_path());
    }
    for (fs::path& path : needed) {
        if (::access(path.c_str(), F_OK) != 0 && (errno == ENOENT || errno == ESTALE)) return std::move(path);
    }
    return std::nullopt;
}

class Shepherd {
public:
    void serve() {
        while (!launcher_.is_closed()) {
            auto order = launcher_.next();
            if (!order) launcher_.fill();
            if (order && order->has_files()) finish_files(order->files());
            // A stop that comes here was for a task that had just ended.
            if (!order || !order->has_run()) continue;
            wire::RunTask& task = *order->mutable_run();
            take_setup(task);
            launcher_.begin(task);
            while (launcher_.finish(run(task), task)) {
            }
        }
    }

private:
    void finish_files(const wire::FileOrder& order) {
        wire::FromShepherd answer;
        wire::Result& result = *answer.mutable_result();
        try {
            execute_file_order(order);
        } catch (const Error& error) {
            set_failure(result, wire::OUTPUT_FAILED, error.what());
        }
        if (order.step() != wire::FileOrder::REMOVE_RECORDS) launcher_.send(answer);
    }

    void take_setup(wire::RunTask& task) {
        if (!task.has_command()) return;
        command_ = std::move(*task.mutable_command());
        setup_ = std::move(*task.mutable_setup());
        ::umask(command_.umask());
        limits_ = limits_for(command_);
        if (std::string& overflow = *setup_.mutable_overflow_directory(); overflow.starts_with("~/"))
            overflow.replace(0, 1, account_.home);
    }

    wire::FromShepherd run(const wire::RunTask& task) {
        wire::FromShepherd message;
        wire::Result& result = *message.mutable_result();
        *result.mutable_attempt() = task.attempt();
        const auto started = Clock::now();
        try {
            setup_.is_guest() ? run_as_guest(task, message) : prepare_and_run(task, message);
        } catch (const Stopped& stop) {
            result.set_ending(stop.ending);
        } catch (const std::exception& error) {
            set_failure(result, wire::COULD_NOT_START, error.what());
        }
        if (task.detail().has_step())
            decide_next_step(task.detail().step(), task.detail().dag_status().failures(), result);
        result.set_run_us(std::chrono::ceil<Duration>(Clock::now() - started).count());
        return message;
    }

    void run_as_guest(const wire::RunTask& task, wire::FromShepherd& message) {
        if (!own_scratch_) {
            // Some schedulers give a job a $TMPDIR that is its owner's alone.
            const fs::path beside = fs::path{setup_.scratch()}.parent_path();
            own_scratch_.emplace(::access(beside.c_str(), W_OK | X_OK) == 0 ? beside : "/tmp");
        }
        setup_.set_scratch(own_scratch_->path().native());
        GuestFiles files{setup_.scratch(), launcher_};
        files.fetch(digests_of(command_, task.detail()));
        prepare_and_run(task, message);
        files.send(message.result());
    }

    void prepare_and_run(const wire::RunTask& task, wire::FromShepherd& message) {
        if (task.detail().has_step()) return run_step(task, message);
        TaskSpec spec = make_task_spec(command_, task, account_, setup_);
        if (!task.detail().stage().empty()) spec.arguments.front() = sibling_program(stage_program);
        std::optional<TemporaryFile> proxy;
        if (!spec.proxy_path.empty()) proxy.emplace(spec.proxy_path).write(task.detail().credential());
        std::optional<TemporaryFile> input;
        if (!spec.inline_input_path.empty())
            write_inline_input(task.detail().inline_input(), input.emplace(spec.inline_input_path));
        command_.sandboxed() ? run_in_sandbox(task, spec, message) : run_program(task, spec, message);
    }

    void write_inline_input(const wire::InlineInput& input, const TemporaryFile& file) const {
        if (input.digest().empty()) return file.write(input.data());
        // The file is copied, since the task may change it.
        fs::copy_file(cached_file(setup_.scratch(), input.digest()), file.path());
    }

    void run_step(const wire::RunTask& task, wire::FromShepherd& message) {
        const wire::Step& step = task.detail().step();
        const auto spec_of = [&](const wire::Program& program) {
            return make_dag_program_spec(program, command_, task, account_, setup_);
        };
        if (step.has_staged_files()) {
            wire::Program program = step.shortcut();
            program.set_directory(sandbox_of(setup_.scratch(), key_of(task.attempt())));
            TaskSpec staged = spec_of(program);
            staged.outputs = {step.staged_files().outputs().begin(), step.staged_files().outputs().end()};
            return run_in_sandbox(task, staged, message);
        }
        if (!task.detail().dag_status().has_child_result() && can_take_shortcut(step)) {
            run_program(task, spec_of(step.shortcut()), message);
            wire::Result& result = *message.mutable_result();
            if (ended_by_itself(result) && (result.has_signal() || result.exit_code() != 0) &&
                !step.shortcut().stderr_path().empty())
                result.set_detail(where_errors_are(step.shortcut().stderr_path()));
            return;
        }
        if (step.node().empty()) return message.mutable_result()->set_exit_code(0);
        const Sandbox sandbox{setup_.scratch(), key_of(task.attempt())};
        run_program(task, spec_of(write_orders(sandbox, command_, task, spec_of({}).environment)), message);
        read_report(sandbox, *message.mutable_result());
    }

    /// A shared file system may show a new file late. A path that has timed out is not waited for again.
    void await_paths(const TaskSpec& spec) {
        const std::chrono::milliseconds timeout{setup_.rules().file_patience_ms()};
        if (timeout.count() == 0) return;
        const auto deadline = Clock::now() + timeout;
        auto missing = missing_path(spec);
        for (; missing && missing != last_missing_ && Clock::now() < deadline; missing = missing_path(spec))
            launcher_.pause(std::chrono::milliseconds{100});
        last_missing_ = std::move(missing);
    }

    void run_in_sandbox(const wire::RunTask& task, const TaskSpec& spec, wire::FromShepherd& message) {
        const wire::StagedFiles& files = task.detail().step().staged_files();
        const Sandbox sandbox{setup_.scratch(), key_of(task.attempt())};
        sandbox.place(command_.inputs());
        sandbox.place(task.detail().inputs());
        sandbox.place(files.inputs());
        // A job that was written for HTCondor makes its own directories.
        if (!task.detail().has_step()) sandbox.prepare_for(spec.outputs);
        const bool wants_new = command_.collects_new_files() || files.collects_new_files();
        const Sandbox::Stamps before = wants_new ? sandbox.stamps() : Sandbox::Stamps{};
        run_program(task, spec, message);
        wire::Result& result = *message.mutable_result();
        if (result.ending() == wire::LOST || result.ending() == wire::LAUNCHER_STOPPED) return;
        const auto problem =
            sandbox.collect(wants_new ? sandbox.with_changed(spec.outputs, before) : spec.outputs, result);
        // Missing output files are not reported for a task that has failed anyway.
        if (problem && result.ending() == wire::EXITED && result.exit_code() == 0) {
            set_failure(result, wire::OUTPUT_FAILED, *problem);
        }
    }

    void run_program(const wire::RunTask& task, const TaskSpec& spec, wire::FromShepherd& message) {
        await_paths(spec);
        launcher_.check_deadline();
        if (::chdir(spec.directory.c_str()) != 0) fail_on_file("enter the directory", spec.directory);
        pin_to(task.cpus());
        const Fd input = open_stdin(spec.stdin_path);
        std::vector<OutputSink> sinks;
        sinks.reserve(2);
        sinks.emplace_back(1, spec.out, setup_, task.attempt());
        if (spec.err.path.empty() || spec.err.path != spec.out.path)
            sinks.emplace_back(2, spec.err, setup_, task.attempt());
        const pid_t leader =
            spawn_task(spec, {input.get(), sinks.front().task_end(), sinks.back().task_end()}, limits_);
        group_killer_.set_group(leader);

        wire::Result& result = *message.mutable_result();
        const WatchRules rules{.time_limit = spec.time_limit,
                               .kill_grace = std::chrono::milliseconds{setup_.rules().kill_grace_ms()},
                               .warning_signal = command_.warning_signal(),
                               .warn_after = spec.warn_after,
                               .warns_of_partition_end = spec.warns_of_partition_end,
                               .memory_limit = memory_limit_of(command_, task.detail()),
                               .checks_memory = setup_.is_guest(),
                               .proxy_path = spec.proxy_path};
        watch_task(leader, rules, sinks, launcher_, child_signals_.get(), result);
        for (OutputSink& sink : sinks) {
            sink.finish(message);
            const bool may_override = ended_by_itself(result) || result.ending() == wire::OUTPUT_FAILED;
            if (const auto& failure = sink.failure(); failure && may_override)
                set_failure(result, wire::OUTPUT_FAILED, *failure);
        }
    }

    /// Sets the shepherd's own CPU affinity, which the task inherits.
    void pin_to(const google::protobuf::RepeatedField<int>& cpus) {
        if (cpus.empty() && !is_pinned_) return;
        is_pinned_ = !cpus.empty();
        cpu_set_t mask{};
        for (const int cpu : is_pinned_ ? std::vector<int>{cpus.begin(), cpus.end()} : all_cpus_)
            CPU_SET(cpu, &mask);
        if (::sched_setaffinity(0, sizeof mask, &mask) != 0)
            refuse("it could not be pinned: {}", error_text());
    }

    Fd child_signals_ = block_signals_and_watch_children();
    LauncherConnection launcher_{Fd{launcher_socket}};
    Account account_ = working_account();
    std::vector<int> all_cpus_ = granted_cpus();
    bool is_pinned_ = false;
    wire::Command command_;
    wire::NodeSetup setup_;
    ProcessLimits limits_;
    GroupKiller group_killer_;
    std::optional<ScratchDirectory> own_scratch_;
    std::optional<fs::path> last_missing_;
};

}  // namespace

int run_shepherd() {
    ::fcntl(launcher_socket, F_SETFD, FD_CLOEXEC);
    ::prctl(PR_SET_NAME, "htcgrid-shep");
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    // A shepherd that is stopped must wake up to kill its task when the launcher dies.
    ::prctl(PR_SET_PDEATHSIG, SIGCONT);
    Shepherd{}.serve();
    return 0;
}

}  // namespace htcgrid::node
