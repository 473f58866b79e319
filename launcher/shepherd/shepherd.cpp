#include "launcher/shepherd/shepherd.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "launcher/shepherd/container.hpp"
#include "launcher/shepherd/guest.hpp"
#include "launcher/shepherd/inline_input.hpp"
#include "launcher/shepherd/private_directory.hpp"
#include "launcher/shepherd/scratch_paths.hpp"
#include "launcher/shepherd/shared_file.hpp"
#include "launcher/shepherd/spawn.hpp"
#include "launcher/shepherd/task_files.hpp"
#include "launcher/shepherd/url_files.hpp"
#include "launcher/shepherd/watch.hpp"
#include "launcher/shepherd/wrapper.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/model/explain.hpp"
#include "libhtcgrid/model/placeholders.hpp"
#include "libhtcgrid/model/spec_codec.hpp"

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

void set_failure(wire::Result& result, wire::Ending ending, const std::string& detail,
                 wire::DetailCode code = wire::NO_DETAIL_CODE) {
    result.set_ending(ending);
    result.set_detail(detail);
    result.set_detail_code(code);
}

/// Returns the first missing path among those that the task needs to start.
std::optional<fs::path> missing_path(const TaskProcess& process) {
    const fs::path directory = process.directory;
    std::vector<fs::path> needed{directory, directory / process.stdin_path};
    if (process.arguments.at(0).find('/') != std::string::npos)
        needed.push_back(directory / process.arguments.front());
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
            if (!order) await_order();
            if (order && order->has_files()) finish_files(order->files());
            // A stop that comes here was for a task that had just ended.
            if (!order || !order->has_run()) continue;
            wire::RunTask& task = *order->mutable_run();
            take_setup(task);
            launcher_.begin(task);
            while (launcher_.finish(run(task), task)) {
            }
        }
        remove_directories();
    }

private:
    void await_order() {
        constexpr std::chrono::milliseconds time_to_keep{100};
        rename_for_next_task(private_directory_);
        const bool keeps_some = scratch_directory_.exists() || private_directory_.exists();
        if (keeps_some && !launcher_.has_input_within(time_to_keep)) remove_directories();
        launcher_.fill();
    }

    void remove_directories() {
        scratch_directory_.remove();
        private_directory_.remove();
    }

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
        if (!task.has_shared()) return;
        // The launcher has read it already, so this cannot fail.
        shared_ = decode_shared_spec(task.shared().options(), task.shared().secrets());
        setup_ = std::move(*task.mutable_setup());
        scratch_directory_.remove();
        shared_limits_ = limits_for(shared_.defaults.soft_limits);
        if (std::string& directory = *setup_.mutable_record_directory(); directory.starts_with("~/"))
            directory.replace(0, 1, account_.home);
    }

    wire::FromShepherd run(const wire::RunTask& task) {
        wire::FromShepherd message;
        wire::Result& result = *message.mutable_result();
        *result.mutable_attempt() = task.attempt();
        const auto started = Clock::now();
        try {
            const TaskSpec own = decode_task_spec(task.detail().spec());
            setup_.is_guest() ? run_as_guest(own, task, message) : run_task(own, task, message);
        } catch (const Stopped& stop) {
            result.set_ending(stop.ending);
        } catch (const FileError& error) {
            set_failure(result, wire::COULD_NOT_START, error.what(),
                        error.number() == EACCES ? wire::FORBIDDEN_PATH : wire::BAD_PATH);
            result.set_detail_path(error.path());
        } catch (const UnreadableRange& error) {
            set_failure(result, wire::COULD_NOT_START, error.what(), wire::INPUT_UNREADABLE);
        } catch (const std::exception& error) {
            set_failure(result, wire::COULD_NOT_START, error.what());
        }

        input_pipe_.reset();
        scratch_directory_.finish_task();
        private_directory_.finish_task();
        result.set_run_us(std::chrono::ceil<Duration>(Clock::now() - started).count());
        return message;
    }

    void run_as_guest(const TaskSpec& own, const wire::RunTask& task, wire::FromShepherd& message) {
        if (!own_scratch_) {
            // Some schedulers give a job a $TMPDIR that is its owner's alone.
            const fs::path beside = fs::path{setup_.scratch()}.parent_path();
            own_scratch_.emplace(
                new_scratch_path(::access(beside.c_str(), W_OK | X_OK) == 0 ? beside : "/tmp"));
        }
        setup_.set_scratch(own_scratch_->root().native());
        GuestFiles files{setup_.scratch(), launcher_};
        files.fetch(digests_of(combine(shared_, own)));
        run_task(own, task, message);
        files.send(message.result());
    }

    void run_task(const TaskSpec& own, const wire::RunTask& task, wire::FromShepherd& message) {
        wire::Result& result = *message.mutable_result();
        if (own.skip == true) return result.set_exit_code(0);
        TaskValues values{task.attempt().index(), task.detail().name()};
        const AttemptKey attempt = key_of(task.attempt());
        if (own.inline_input)
            values.inline_input_path =
                inline_input_file(setup_.scratch(), attempt).native() + own.inline_input->suffix;
        // A program may leave other files beside its result.
        std::optional<TemporaryDirectory> results;
        if (own.result_suffix) {
            results.emplace(result_directory(setup_.scratch(), attempt));
            values.result_path = results->root() / ("out" + *own.result_suffix);
        }
        ResolvedTask resolved = resolve(shared_, own, values);
        std::optional<TemporaryFile> input;
        if (own.inline_input && own.inline_input->range &&
            resolved.spec.stdin_path == values.inline_input_path) {
            input_pipe_.emplace(*own.inline_input);
            resolved.spec.stdin_path.reset();
        } else if (own.inline_input) {
            write_inline_input(*own.inline_input, setup_.scratch(), input.emplace(values.inline_input_path));
        }
        const TaskSpec& spec = resolved.spec;
        if (const unsigned mask = spec.umask.value_or(022); std::exchange(umask_, mask) != mask)
            ::umask(mask);
        if (needs_wrapper(spec, task.detail().context())) return run_wrapper(spec, task, message);
        uses_scratch(spec) ? run_in_scratch_directory(resolved, task, message)
                           : run_program(resolved, task, message);
        const bool has_failed = ended_by_itself(result) && (result.has_signal() || result.exit_code() != 0);
        if (has_failed && own.stderr_path && !uses_scratch(spec) && result.detail().empty()) {
            result.set_stderr_path(spec.stderr_path.value_or(""));
            result.set_detail(where_errors_are(result.stderr_path()));
        }
    }

    void run_wrapper(const TaskSpec& spec, const wire::RunTask& task, wire::FromShepherd& message) {
        const TemporaryDirectory directory{attempt_directory(setup_.scratch(), key_of(task.attempt()))};
        const TaskSpec runner = prepare_wrapper(directory, spec, shared_, {task, setup_, account_});
        run_program(resolve(shared_, runner, {}), task, message);
        read_wrapper_report(directory, setup_.scratch(), *message.mutable_result());
    }

    /// A shared file system may show a new file late. A path that has timed out is not waited for again.
    void await_paths(const TaskProcess& process) {
        const std::chrono::milliseconds timeout{setup_.rules().file_patience_ms()};
        if (timeout.count() == 0) return;
        const auto deadline = Clock::now() + timeout;
        auto missing = missing_path(process);
        for (; missing && missing != last_missing_ && Clock::now() < deadline;
             missing = missing_path(process))
            launcher_.pause(std::chrono::milliseconds{100});
        last_missing_ = std::move(missing);
    }

    void run_in_scratch_directory(const ResolvedTask& resolved, const wire::RunTask& task,
                                  wire::FromShepherd& message) {
        const TaskSpec& spec = resolved.spec;
        const bool is_filled =
            scratch_directory_.prepare(attempt_directory(setup_.scratch(), key_of(task.attempt())),
                                       encode(TaskSpec{.inputs = spec.inputs}));
        TemporaryDirectory& directory = scratch_directory_.current();
        if (!is_filled) place_inputs(directory, setup_.scratch(), spec.inputs);
        if (spec.outputs.empty() && spec.url_inputs.empty()) scratch_directory_.offer_for_reuse();
        if (spec.bare_scratch != true) {
            for (const std::string& output : spec.outputs)
                make_directories((directory.root() / output).parent_path());
        }
        const bool wants_new = spec.new_files_are_outputs == true;
        run_program(resolved, task, message, wants_new ? &directory : nullptr);
        wire::Result& result = *message.mutable_result();
        if (result.ending() == wire::LOST || result.ending() == wire::LAUNCHER_STOPPED) return;
        std::vector<std::string> outputs = spec.outputs;
        // What could not be sent to its URL would otherwise be lost with the scratch directory.
        if (result.ending() == wire::OUTPUT_FAILED) {
            for (const UrlOutput& output : spec.url_outputs) {
                if (std::ranges::count(outputs, output.name) == 0) outputs.push_back(output.name);
            }
        }
        const auto problem = collect_outputs(directory, setup_.scratch(),
                                             wants_new ? directory.with_new_files(outputs) : outputs, result);
        // Missing output files are not reported for a task that has failed anyway.
        if (problem && result.ending() == wire::EXITED && result.exit_code() == 0) {
            set_failure(result, wire::OUTPUT_FAILED, *problem);
        }
    }

    /// The files of `watched` are noted once all inputs are there, so that no input counts as a new file.
    void run_program(const ResolvedTask& resolved, const wire::RunTask& task, wire::FromShepherd& message,
                     TemporaryDirectory* watched = nullptr) {
        TaskProcess process = make_process(resolved, shared_, {task, setup_, account_});
        if (resolved.spec.builtin == true) process.arguments.at(0) = sibling_program(process.arguments.at(0));
        std::optional<TemporaryFile> proxy;
        if (!process.proxy_path.empty()) proxy.emplace(process.proxy_path).write(task.detail().credential());
        const bool has_own_limits = resolved.spec.soft_limits != shared_.defaults.soft_limits;
        const bool has_private_directory = resolved.spec.private_directory == true;
        if (has_private_directory)
            prepare_private_directory(private_directory_, process, resolved.spec, task);
        const HelperRunner helpers{setup_, launcher_, child_signals_.get()};
        fetch_url_inputs(resolved.spec, process, helpers);
        if (watched != nullptr) watched->note_files();
        std::optional<container::PreparedContainer> in_container;
        if (resolved.spec.container)
            in_container =
                put_in_container(process, resolved.spec, shared_, {task, setup_, account_}, helpers);
        run_process(process, has_own_limits ? limits_for(resolved.spec.soft_limits) : shared_limits_, task,
                    message);
        if (in_container && message.result().ending() != wire::EXITED) in_container->remove();
        send_url_outputs(resolved.spec, process, helpers, *message.mutable_result());
        if (has_private_directory)
            note_restart_request(private_directory_.current().root(), *message.mutable_result());
    }

    void run_process(const TaskProcess& process, const ProcessLimits& limits, const wire::RunTask& task,
                     wire::FromShepherd& message) {
        await_paths(process);
        launcher_.check_deadline();
        if (::chdir(process.directory.c_str()) != 0) fail_on_file("enter the directory", process.directory);
        pin_to(task.cpus());
        const Fd input = open_stdin(process.stdin_path);
        std::vector<OutputSink> sinks;
        sinks.reserve(2);
        sinks.emplace_back(1, process.out, setup_, task.attempt());
        if (process.err.path.empty() || process.err.path != process.out.path)
            sinks.emplace_back(2, process.err, setup_, task.attempt());
        const OutputSink& printed = process.result_path.empty() ? sinks.front() : sinks.back();
        const pid_t leader = spawn_task(process,
                                        {input_pipe_ ? input_pipe_->task_end() : input.get(),
                                         printed.task_end(), sinks.back().task_end()},
                                        limits);
        group_killer_.set_group(leader);

        wire::Result& result = *message.mutable_result();
        const WatchRules rules{.time_limit = process.time_limit,
                               .kill_grace = std::chrono::milliseconds{setup_.rules().kill_grace_ms()},
                               .warning = process.warning,
                               .warn_after = process.warn_after,
                               .warns_of_partition_end = process.warns_of_partition_end,
                               .memory_limit = process.memory_limit,
                               .checks_memory = setup_.is_guest(),
                               .proxy_path = process.proxy_path,
                               .input = input_pipe_ ? &*input_pipe_ : nullptr};
        watch_task(leader, rules, sinks, launcher_, child_signals_.get(), result);
        if (input_pipe_ && input_pipe_->failure() &&
            (ended_by_itself(result) || result.ending() == wire::COULD_NOT_START))
            set_failure(result, wire::COULD_NOT_START, input_pipe_->failure().value_or(""),
                        wire::INPUT_UNREADABLE);
        if (!process.result_path.empty() && result.ending() == wire::EXITED && result.exit_code() == 0)
            capture_result(process.result_path, sinks.front(), result);
        for (OutputSink& sink : sinks) {
            sink.finish(message);
            const bool may_override = ended_by_itself(result) || result.ending() == wire::OUTPUT_FAILED;
            if (const auto& failure = sink.failure(); failure && may_override)
                set_failure(result, wire::OUTPUT_FAILED, *failure);
        }
    }

    void capture_result(const fs::path& path, OutputSink& sink, wire::Result& result) {
        try {
            if (!fs::is_regular_file(path)) refuse("it made no file {}", result_placeholder);
            const Fd file = open_file(path, O_RDONLY);
            for (std::string piece;
                 !sink.failure() && !(piece = read_up_to(file.get(), full_chunk_bytes, path)).empty();) {
                sink.take(piece);
                if (!sink.is_full()) continue;
                wire::FromShepherd message;
                sink.send_to(message);
                launcher_.send(message);
            }
        } catch (const Error& error) {
            set_failure(result, wire::OUTPUT_FAILED, error.what());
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
    std::optional<unsigned> umask_;
    SharedSpec shared_;
    wire::NodeSetup setup_;
    ProcessLimits shared_limits_;
    GroupKiller group_killer_;
    std::optional<TemporaryDirectory> own_scratch_;
    ReusableDirectory scratch_directory_;
    ReusableDirectory private_directory_;
    std::optional<fs::path> last_missing_;
    std::optional<InputPipe> input_pipe_;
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
