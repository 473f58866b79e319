#include "launcher/shepherd/watch.hpp"

#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>

#include "launcher/shepherd/process_tree.hpp"
#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/limits.hpp"

namespace htcgrid::node {
namespace {

using namespace std::chrono_literals;

/// Lets a helper such as `tee` in `>(tee log)` finish after the first process has exited.
constexpr auto linger = 200ms;
/// A process may fork between our look at /proc and our signal, so SIGKILL is repeated.
constexpr auto kill_interval = 20ms;
constexpr auto never = Clock::time_point::max();

std::int64_t microseconds_in(const timeval& time) {
    return time.tv_sec * 1'000'000 + time.tv_usec;
}

class Watch {
public:
    Watch(pid_t leader, const WatchRules& rules, std::span<OutputSink> sinks, Leash& leash,
          wire::Result& result)
        : leader_{leader}, rules_{rules}, sinks_{sinks}, leash_{leash}, result_{result} {
        if (rules.time_limit > Duration{}) deadline_ = started_ + rules.time_limit;
        if (rules.warn_after) warning_ = started_ + *rules.warn_after;
    }

    void run(int child_signals) {
        for (;;) {
            obey_launcher();
            std::array<pollfd, 4> watched{
                {{child_signals, POLLIN, 0}, {leash_.fd(), POLLIN, 0}, {-1, 0, 0}, {-1, 0, 0}}};
            for (std::size_t i = 0; i < sinks_.size(); ++i)
                watched.at(2 + i) = {sinks_[i].our_end(), POLLIN, 0};
            ::poll(watched.data(), watched.size(), timeout());
            if (watched[0].revents != 0 && reap(child_signals)) return;
            if (watched[1].revents != 0) leash_.fill();
            for (std::size_t i = 0; i < sinks_.size(); ++i) {
                if (watched.at(2 + i).revents != 0) take_output(sinks_[i]);
            }
            const auto now = Clock::now();
            if (now >= leash_.due()) leash_.catch_up();
            if (now >= warning_) warn();
            if (now >= deadline_) on_deadline();
            if (now >= next_send_) send_output();
        }
    }

private:
    enum class Phase { running, terminating, killing };

    [[nodiscard]] int timeout() const {
        const auto next = std::min({warning_, deadline_, next_send_, leash_.due()});
        if (next == never) return -1;
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(next - Clock::now());
        return static_cast<int>(std::clamp<std::chrono::milliseconds>(left, 0ms, 1h).count());
    }

    /// Says whether the last process is gone. We are a subreaper, so orphans come to us.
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
        deadline_ = Clock::now() + linger;
    }

    bool is_out_of_memory() {
        if (!rules_.memory_limit) return true;
        const auto now = Clock::now();
        if (now < next_memory_check_) return false;
        const std::int64_t used = proportional_bytes(ProcessTree{}.descendants(::getpid()));
        next_memory_check_ = now + 20 * (Clock::now() - now);
        result_.set_peak_memory(std::max(result_.peak_memory(), used));
        return used > *rules_.memory_limit;
    }

    void obey_launcher() {
        while (const auto order = leash_.next()) {
            if (order->has_stop() && (order->stop() != wire::OUT_OF_MEMORY || is_out_of_memory()))
                stop(order->stop());
            if (order->has_credential() && !rules_.proxy_path.empty()) renew_proxy(order->credential());
        }
        if (leash_.is_cut()) stop(wire::LOST);
    }

    void renew_proxy(std::string_view proxy) const {
        try {
            replace_file(rules_.proxy_path, proxy);
        } catch (const Error&) {  // NOLINT(*-empty-catch): the task goes on with the one that it has
        }
    }

    /// The first cause stands, and none applies to a task that has ended by itself.
    void stop(wire::Ending cause) {
        if (phase_ == Phase::running && !has_leader_ended_) result_.set_ending(cause);
        // A task that is eating the node's memory, or that is about to run elsewhere, gets no grace.
        if (cause == wire::OUT_OF_MEMORY || cause == wire::LOST) {
            if (phase_ != Phase::killing) kill();
        } else if (phase_ == Phase::running) {
            phase_ = Phase::terminating;
            const ProcessTree tree;
            tree.signal_descendants(::getpid(), SIGTERM);
            tree.signal_descendants(::getpid(), SIGCONT);
            deadline_ = Clock::now() + rules_.kill_grace;
        }
    }

    void kill() {
        phase_ = Phase::killing;
        // A group dies at one stroke, which outruns a process that keeps forking.
        if (!has_leader_ended_) ::kill(-leader_, SIGKILL);
        ProcessTree{}.signal_descendants(::getpid(), SIGKILL);
        deadline_ = Clock::now() + kill_interval;
    }

    /// Not to its children: a script that traps the signal would lose them to it.
    void warn() {
        warning_ = never;
        if (phase_ == Phase::running && !has_leader_ended_) ::kill(leader_, rules_.warning_signal);
    }

    void on_deadline() { phase_ == Phase::running ? stop(wire::TIME_LIMIT) : kill(); }

    void take_output(OutputSink& sink) {
        sink.read();
        if (sink.failure()) stop(wire::OUTPUT_FAILED);
        if (!sink.has_unsent() || next_send_ != never) return;
        // A brief task's output travels with its result, and a long one's does not flood the store.
        const auto now = Clock::now();
        next_send_ = now + std::clamp<Clock::duration>((now - started_) / 20, 200ms, 5s);
    }

    void send_output() {
        next_send_ = never;
        wire::FromShepherd message;
        for (OutputSink& sink : sinks_) sink.send_to(message);
        leash_.send(message);
    }

    pid_t leader_;
    WatchRules rules_;
    std::span<OutputSink> sinks_;
    Leash& leash_;
    wire::Result& result_;
    Phase phase_ = Phase::running;
    bool has_leader_ended_ = false;
    Clock::time_point started_ = Clock::now();
    Clock::time_point warning_ = never;
    Clock::time_point deadline_ = never;
    Clock::time_point next_send_ = never;
    Clock::time_point next_memory_check_;
};

}  // namespace

void watch_task(pid_t leader, const WatchRules& rules, std::span<OutputSink> sinks, Leash& leash,
                int child_signals, wire::Result& result) {
    Watch{leader, rules, sinks, leash, result}.run(child_signals);
}

}  // namespace htcgrid::node
