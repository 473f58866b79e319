#include "launcher/shepherd/watch.hpp"

#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>

#include "libhtcgrid/base/background.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/process_tree.hpp"

namespace htcgrid::node {
namespace {

using namespace std::chrono_literals;

/// A task that ends sooner than this may have been missed by the launcher's memory scans.
constexpr auto unobserved_time = 200ms;
/// A process may fork between the scan of /proc and the signal, so SIGKILL is repeated.
constexpr auto kill_interval = 20ms;
constexpr auto never = Clock::time_point::max();

std::int64_t microseconds_in(const timeval& time) {
    return time.tv_sec * 1'000'000 + time.tv_usec;
}

class Watch {
public:
    Watch(pid_t leader, const WatchRules& rules, std::span<OutputSink> sinks, LauncherConnection& launcher,
          wire::Result& result)
        : leader_{leader}, rules_{rules}, sinks_{sinks}, launcher_{launcher}, result_{result} {
        if (rules.time_limit > Duration{}) deadline_ = started_ + rules.time_limit;
        if (rules.warn_after) warning_ = started_ + *rules.warn_after;
    }

    void run(int child_signals) {
        for (;;) {
            handle_orders();
            std::array<pollfd, 5> watched{{{child_signals, POLLIN, 0},
                                           {launcher_.fd(), POLLIN, 0},
                                           {-1, 0, 0},
                                           {-1, 0, 0},
                                           {input_to_fill(), POLLOUT, 0}}};
            for (std::size_t i = 0; i < sinks_.size() && !awaits_room_; ++i)
                watched.at(2 + i) = {sinks_[i].our_end(), POLLIN, 0};
            ::poll(watched.data(), watched.size(), timeout());
            if (watched[0].revents != 0 && reap(child_signals)) return check_brief_peak();
            if (watched[1].revents != 0) launcher_.fill();
            if (watched[4].revents != 0) rules_.input->fill();
            for (std::size_t i = 0; i < sinks_.size(); ++i) {
                if (watched.at(2 + i).revents != 0) take_output(sinks_[i]);
            }
            do_what_is_due();
        }
    }

private:
    enum class Phase { running, terminating, killing };

    void do_what_is_due() {
        const auto now = Clock::now();
        if (now >= launcher_.batch_deadline()) launcher_.end_batch();
        if (now >= warning_) warn();
        if (now >= next_background_check_) check_background();
        if (now >= deadline_) on_deadline();
        if (now >= next_send_) send_output();
    }

    /// Returns the descriptor of the input's pipe, or -1. It stops a task whose input cannot be read.
    int input_to_fill() {
        if (rules_.input == nullptr) return -1;
        if (rules_.input->failure()) stop(wire::COULD_NOT_START);
        return rules_.input->our_end();
    }

    [[nodiscard]] int timeout() const {
        const auto offline = phase_ == Phase::killing ? never : launcher_.deadline().time();
        const auto next = std::min(
            {warning_, deadline_, next_send_, next_background_check_, launcher_.batch_deadline(), offline});
        if (next == never) return -1;
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(next - Clock::now());
        return static_cast<int>(std::clamp<std::chrono::milliseconds>(left, 0ms, 1h).count());
    }

    /// Returns whether the last process is gone. The shepherd is a subreaper, so it adopts all orphans.
    bool reap(int child_signals) {
        signalfd_siginfo ignored{};
        while (::read(child_signals, &ignored, sizeof ignored) < 0 && errno == EINTR) {
        }
        for (;;) {
            int status = 0;
            rusage usage{};
            const pid_t pid = ::wait4(-1, &status, WNOHANG | __WALL, &usage);
            if (pid <= 0) return pid < 0;
            result_.set_cpu_us(result_.cpu_us() + microseconds_in(usage.ru_utime) +
                               microseconds_in(usage.ru_stime));
            result_.set_peak_memory(std::max(result_.peak_memory(), usage.ru_maxrss * kibibyte));
            page_faults_ += usage.ru_minflt;
            if (pid == leader_ && !has_leader_ended_) note_leader_end(status);
        }
    }

    void note_leader_end(int status) {
        has_leader_ended_ = true;
        if (WIFEXITED(status)) {
            result_.set_exit_code(WEXITSTATUS(status));
        } else {
            result_.set_signal(WTERMSIG(status));
        }
        if (phase_ != Phase::running) return;
        result_.set_ending(WIFEXITED(status) ? wire::EXITED : wire::SIGNALLED);
        next_background_check_ = Clock::now() + BackgroundProgress::sample_interval;
        // Whatever the task did after the warning, it has not run as it would have with enough time.
        if (has_warned_ && rules_.warns_of_partition_end) {
            result_.set_ending(wire::LAUNCHER_STOPPED);
            result_.set_detail("it was warned of its partition's end");
        }
    }

    /// Checks on the processes that are left after the task's first process has exited.
    void check_background() {
        next_background_check_ = never;
        if (phase_ != Phase::running) return;
        const auto began = Clock::now();
        // A process that waits for us to read its output only looks idle.
        if (awaits_room_) {
            background_ = {};
            next_background_check_ = began + BackgroundProgress::sample_interval;
            return;
        }
        const std::vector<ProcessStatus> left = ProcessTree{}.descendants(::getpid());
        const auto progress = background_.classify(measure_activity(left), began);
        if (progress == BackgroundProgress::State::working) {
            // Reading all of /proc is slow on a crowded node.
            next_background_check_ = began + std::max<Clock::duration>(BackgroundProgress::sample_interval,
                                                                       10 * (Clock::now() - began));
            return;
        }
        if (!left.empty() && result_.detail().empty())
            result_.set_detail(describe_ended_processes(left, progress));
        // What was piped to them is lost, so the task has not done its work.
        if (progress == BackgroundProgress::State::stuck && result_.ending() == wire::EXITED &&
            result_.exit_code() == 0)
            result_.set_ending(wire::OUTPUT_FAILED);
        terminate();
    }

    /// The kernel's figure for the peak includes mapped files, and the memory that we had when we started the
    /// task. But only allocated memory costs a fault for every page.
    void check_brief_peak() {
        const std::int64_t limit = rules_.memory_limit;
        const bool is_own_ending = result_.ending() == wire::EXITED || result_.ending() == wire::SIGNALLED;
        if (limit == 0 || result_.peak_memory() <= limit || !is_own_ending) return;
        rusage own{};
        ::getrusage(RUSAGE_SELF, &own);
        if (Clock::now() - started_ < unobserved_time && result_.peak_memory() > own.ru_maxrss * kibibyte &&
            page_faults_ * ::sysconf(_SC_PAGESIZE) > limit)
            result_.set_ending(wire::OUT_OF_MEMORY);
    }

    bool is_out_of_memory() {
        if (!rules_.checks_memory) return true;
        const auto now = Clock::now();
        if (now < next_memory_check_) return false;
        const std::int64_t used = proportional_bytes(ProcessTree{}.descendants(::getpid()));
        next_memory_check_ = now + 20 * (Clock::now() - now);
        result_.set_peak_memory(std::max(result_.peak_memory(), used));
        return used > rules_.memory_limit;
    }

    void handle_orders() {
        while (const auto order = launcher_.next()) {
            if (order->has_stop() && (order->stop() != wire::OUT_OF_MEMORY || is_out_of_memory()))
                stop(order->stop());
            if (order->has_takes_output()) awaits_room_ = false;
            if (order->has_credential() && !rules_.proxy_path.empty()) renew_proxy(order->credential());
        }
        if (launcher_.is_closed()) stop(wire::LOST);
        if (Clock::now() < launcher_.deadline().time()) return;
        if (phase_ == Phase::running) result_.set_detail(offline_detail);
        stop(wire::LOST);
    }

    void renew_proxy(std::string_view proxy) const {
        try {
            replace_file(rules_.proxy_path, proxy);
        } catch (const Error&) {  // NOLINT(*-empty-catch): the task goes on with the one that it has
        }
    }

    /// Stops the task, and records the first cause. This also applies after the first process has exited,
    /// since the others may not have finished their work.
    void stop(wire::Ending cause) {
        if (phase_ == Phase::running) result_.set_ending(cause);
        // A task that is eating the node's memory, or that is about to run elsewhere, gets no grace.
        if (cause == wire::OUT_OF_MEMORY || cause == wire::LOST) {
            if (phase_ != Phase::killing) kill();
        } else if (phase_ == Phase::running) {
            terminate();
        }
    }

    void terminate() {
        phase_ = Phase::terminating;
        const ProcessTree tree;
        tree.signal_descendants(::getpid(), SIGTERM);
        tree.signal_descendants(::getpid(), SIGCONT);
        deadline_ = Clock::now() + rules_.kill_grace;
    }

    void kill() {
        phase_ = Phase::killing;
        // A process group is killed atomically, which also catches a process that keeps forking.
        if (!has_leader_ended_) ::kill(-leader_, SIGKILL);
        ProcessTree{}.signal_descendants(::getpid(), SIGKILL);
        deadline_ = Clock::now() + kill_interval;
    }

    /// The warning does not go to all processes, since it would kill the children of a script that traps it.
    void warn() {
        warning_ = never;
        if (phase_ != Phase::running || has_leader_ended_) return;
        const Warning& warning = rules_.warning;
        std::vector<pid_t> recipients;
        if (warning.program.empty()) {
            recipients.push_back(leader_);
        } else {
            for (const ProcessStatus& process : ProcessTree{}.descendants(::getpid())) {
                if (read_process_file(process.pid, "comm") == warning.program + "\n")
                    recipients.push_back(process.pid);
            }
        }
        for (const pid_t recipient : recipients) ::kill(recipient, warning.signal);
        has_warned_ = !recipients.empty();
    }

    void on_deadline() { phase_ == Phase::running ? stop(wire::TIME_LIMIT) : kill(); }

    void take_output(OutputSink& sink) {
        sink.read();
        if (sink.failure()) stop(wire::OUTPUT_FAILED);
        // A task that prints faster than its output can be stored waits, as it would for a slow disk.
        if (sink.is_full()) awaits_room_ = true;
        sink.is_full() ? send_output() : schedule_send(sink);
    }

    void schedule_send(const OutputSink& sink) {
        if (!sink.has_unsent() || next_send_ != never) return;
        // A brief task's output travels with its result, and a long one's does not flood the store.
        const auto now = Clock::now();
        next_send_ = now + std::clamp<Clock::duration>((now - started_) / 20, 200ms, 5s);
    }

    void send_output() {
        next_send_ = never;
        wire::FromShepherd message;
        for (OutputSink& sink : sinks_) {
            sink.send_to(message);
            schedule_send(sink);
        }
        message.set_awaits_room(awaits_room_);
        if (message.chunks_size() > 0) launcher_.send(message);
    }

    pid_t leader_;
    WatchRules rules_;
    std::span<OutputSink> sinks_;
    LauncherConnection& launcher_;
    wire::Result& result_;
    Phase phase_ = Phase::running;
    bool has_leader_ended_ = false;
    bool has_warned_ = false;
    bool awaits_room_ = false;
    std::int64_t page_faults_ = 0;
    BackgroundProgress background_;
    Clock::time_point next_background_check_ = never;
    Clock::time_point started_ = Clock::now();
    Clock::time_point warning_ = never;
    Clock::time_point deadline_ = never;
    Clock::time_point next_send_ = never;
    Clock::time_point next_memory_check_;
};

}  // namespace

void watch_task(pid_t leader, const WatchRules& rules, std::span<OutputSink> sinks,
                LauncherConnection& launcher, int child_signals, wire::Result& result) {
    launcher.deadline().enforce(true);
    Watch{leader, rules, sinks, launcher, result}.run(child_signals);
    launcher.deadline().enforce(false);
}

}  // namespace htcgrid::node
