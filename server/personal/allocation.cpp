#include "server/personal/allocation.hpp"

#include <sys/wait.h>

#include <algorithm>

#include <fmt/format.h>

#include "libhtcgrid/base/allocation_directory.hpp"
#include "libhtcgrid/base/command.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host_record.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/client/other_host.hpp"
#include "libhtcgrid/client/temporary_gateway.hpp"
#include "libhtcgrid/config/log.hpp"
#include "server/personal/users_batch_job.hpp"

namespace htcgrid::server {
namespace {

using namespace std::chrono_literals;

/// After the first launcher, the commands wait this long for the others.
constexpr Duration gathering_timeout = 20s;
/// A starter may wait for ever, as srun does for a step that cannot be created.
constexpr Duration starting_timeout = 5min;
/// Each launcher counts its time from its own start, so it may leave a little after our deadline.
constexpr Duration deadline_grace = 3s;
/// Launchers that have been told to leave get this long to hand their tasks back.
constexpr Duration leaving_timeout = 30s;
constexpr Duration other_batch_jobs_interval = 10s;

/// This much of the batch job's time is kept for the tasks to stop, and then the gateway.
Duration stopping_time(Duration time_left) {
    return std::clamp<Duration>(time_left / 20, 15s, 2min);
}

class LauncherSupervisor {
public:
    LauncherSupervisor(const Home& home, const EnclosingBatchJob& job, const SignalWaiter& signals)
        : home_{home}, job_{job}, signals_{signals}, directory_{home, job}, gateway_{home} {}

    /// Runs the launchers until no command needs them. Throws, with the cause, if they leave before that.
    RoleLock run() {
        find_deadline();
        for (Clock::duration pause = 10ms;;
             pause = std::min<Clock::duration>(2 * pause, is_ready_ ? 500ms : 50ms)) {
            const std::vector<std::string> sites = directory_.commands().notes();
            if (sites.empty()) {
                if (RoleLock lock = directory_.lock(); directory_.commands().is_empty()) return lock;
                continue;
            }
            serve(sites);
            if (!started_at_) start_launchers();
            if (have_launchers_left() || is_overdue()) fail(ErrorKind::unavailable, "{}", why_they_left());
            announce_readiness();
            end_other_batch_jobs();
            if (signals_.wait(pause) == SIGTERM) fail(ErrorKind::unavailable, "the batch job is being ended");
        }
    }

    void stop_launchers() {
        if (!partition_) return;
        const PartitionId partition = *partition_;
        if (!have_launchers_left()) serve({});
        if (!poll_until([&] { return have_launchers_left(); },
                        is_ready_ && !is_overdue() ? leaving_timeout : 1s) &&
            starter_) {
            ::kill(-*starter_, SIGTERM);
            if (!poll_until([&] { return have_launchers_left(); }, 10s) && starter_)
                ::kill(-*starter_, SIGKILL);
        }
        gateway_.end_allocation(partition, false);
    }

private:
    void find_deadline() {
        const auto end = end_of_own_batch_job(job_.id);
        if (!end || *end - time_now() > limits::time) return;
        const Duration left = *end - time_now();
        if (left - stopping_time(left) < 2s)
            fail(ErrorKind::unavailable, "the batch job's time is nearly up");
        deadline_ = Clock::now() + left - stopping_time(left);
    }

    [[nodiscard]] std::optional<Duration> time_left() const {
        if (!deadline_) return std::nullopt;
        return std::max<Duration>(std::chrono::floor<Duration>(*deadline_ - Clock::now()), 1ms);
    }

    /// Tells the gateway of a change in the sites, and renews the ticket if the gateway has moved.
    void serve(const std::vector<std::string>& sites) {
        while (sites != sites_ || host_record() != host_record_) {
            const fs::path record = host_record();
            const std::optional<std::string> host = other_host(home_);
            if (!host && has_temporary_gateway(home_) &&
                try_read_file(home_.gateway_batch_job()) == job_.id.text())
                keep_temporary_gateway(home_);
            api::IssuedTicket issued;
            const auto failure = error_from([&] {
                issued =
                    gateway_.put_allocation({.batch_job = job_.id.text(),
                                             .secret = secret_,
                                             .sites = sites,
                                             .nodes = job_.nodes,
                                             .time = time_left(),
                                             .address = host ? api::address_of_host(*host) : host_name()});
            });
            // The request itself may have started the gateway here, and the address is then the wrong one.
            if (host_record() != record) continue;
            if (failure) throw Error{*failure};
            replace_file(directory_.ticket(), issued.ticket);
            partition_ = issued.partition;
            sites_ = sites;
            host_record_ = record;
        }
    }

    [[nodiscard]] fs::path host_record() const { return read_host_record(home_).value_or(HostRecord{}).file; }

    void start_launchers() {
        const controller::Driver& driver = driver_of(job_.id);
        std::string script =
            driver.starter_in_users_job == nullptr ? driver.starter : driver.starter_in_users_job;
        if (const auto own = environment_variable("HTCGRID_STARTER")) script = *own + R"( "$@")";
        // The starter gets a process group of its own, but stays in the session by which some schedulers know
        // the job.
        std::vector<std::string> words{"/bin/sh",
                                       "-c",
                                       script,
                                       "sh",
                                       sibling_program("htcgrid-launcher"),
                                       "--start-patience",
                                       "1m",
                                       "--patience",
                                       "15m",
                                       "--overflow",
                                       home_.overflow(),
                                       directory_.ticket()};
        if (const auto left = time_left())
            words.insert(words.end(), {"--time", fmt::format("{}ms", in_milliseconds(*left) + 1)});
        std::vector<std::string> environment = own_environment();
        environment.insert(environment.begin(), {fmt::format("HTCGRID_NODES={}", job_.nodes),
                                                 fmt::format("{}=1", site_commands_variable)});
        starter_ = start_process({.program = words.front(),
                                  .arguments = words,
                                  .environment = environment,
                                  .is_attached = true,
                                  .has_own_group = true});
        started_at_ = Clock::now();
    }

    bool have_launchers_left() {
        if (starter_ && ::waitpid(*starter_, nullptr, WNOHANG) != 0) starter_.reset();
        return !starter_;
    }

    [[nodiscard]] bool is_overdue() const {
        if (deadline_ && Clock::now() > *deadline_ + deadline_grace) return true;
        return !is_ready_ && started_at_ && Clock::now() > *started_at_ + starting_timeout;
    }

    [[nodiscard]] std::string why_they_left() const {
        if (deadline_ && Clock::now() > *deadline_ - 5s) return "the batch job's time is nearly up";
        return fmt::format("the launchers {}: {}", is_ready_ ? "have left" : "did not start",
                           summarize_output(last_lines(directory_.log(), 5)));
    }

    void announce_readiness() {
        if (!is_ready_) {
            const std::vector<PartitionInfo> partitions = gateway_.partitions(0);
            const auto own = std::ranges::find(partitions, partition_, &PartitionInfo::id);
            if (own == partitions.end() || own->launchers == 0) return;
            if (!first_launcher_) first_launcher_ = Clock::now();
            if (own->launchers < job_.nodes && Clock::now() < *first_launcher_ + gathering_timeout) return;
            description_ = describe(*own);
            is_ready_ = true;
        }
        const std::string text = fmt::format("{}\n{}\n", description_, fmt::join(sites_, "\n"));
        if (std::exchange(announced_, text) != text) replace_file(directory_.ready(), text);
    }

    [[nodiscard]] std::string describe(const PartitionInfo& partition) const {
        const std::int64_t gpus = partition.capacity.named[gpu_resource] / whole_amount;
        std::string text =
            fmt::format("running in batch job {}, on {} with {}{}", printable(job_.id.number),
                        count_of(partition.launchers, "node"), count_of(partition.capacity.cores, "core"),
                        gpus > 0 ? " and " + count_of(gpus, "GPU") : "");
        if (const auto left = time_left())
            text += ", for up to " + format_duration(std::chrono::floor<std::chrono::seconds>(*left));
        if (partition.launchers < job_.nodes)
            text += fmt::format(". Its other {} not started a launcher yet: {}",
                                job_.nodes - partition.launchers == 1 ? "node has" : "nodes have",
                                summarize_output(last_lines(directory_.log(), 3)));
        return text;
    }

    /// The tasks of a batch job that was killed can start again as soon as its scheduler confirms its end.
    void end_other_batch_jobs() {
        if (Clock::now() < next_look_at_others_) return;
        next_look_at_others_ = Clock::now() + other_batch_jobs_interval;
        for (const PartitionInfo& partition : gateway_.partitions(0)) {
            if (partition.site == allocation_site && partition.handle != job_.id.text() &&
                partition.launchers == 0 && has_batch_job_ended(BatchJobId::from_text(partition.handle)))
                gateway_.end_allocation(partition.id, true);
        }
    }

    const Home& home_;
    const EnclosingBatchJob& job_;
    const SignalWaiter& signals_;
    AllocationDirectory directory_;
    api::Gateway gateway_;
    std::string secret_ = random_token();
    std::optional<Clock::time_point> deadline_;
    // These three are as of the last request to the gateway.
    std::optional<PartitionId> partition_;
    std::vector<std::string> sites_;
    fs::path host_record_;
    std::optional<pid_t> starter_;  // It is absent again once the starter has ended.
    std::optional<Clock::time_point> started_at_;
    bool is_ready_ = false;
    std::optional<Clock::time_point> first_launcher_;
    std::string description_;
    std::string announced_;
    Clock::time_point next_look_at_others_;
};

}  // namespace

void supervise_allocation(const Home& home) {
    // A scheduler may warn with the first two, which the launchers act on. SIGURG is from a command that has
    // left.
    const SignalWaiter signals{SIGUSR1, SIGUSR2, SIGTERM, SIGHUP, SIGCHLD, SIGURG};
    const auto job = enclosing_batch_job();
    if (!job) refuse("this is for 'htcgrid run' to start, inside a batch job");
    accept_temporary_gateway(true);
    const AllocationDirectory directory{home, *job};
    LauncherSupervisor supervisor{home, *job, signals};
    std::optional<RoleLock> lock;
    const auto outcome = error_from([&] { lock = supervisor.run(); });
    if (const auto error = error_from([&] { supervisor.stop_launchers(); })) log::warn("{}", error->what());
    if (outcome) replace_file(directory.outcome(), outcome->what());
    while (!lock || !directory.commands().is_empty()) {
        lock.reset();
        static_cast<void>(signals.wait(200ms));
        lock = directory.lock();
    }
    release_temporary_gateways();
    remove_tree(directory.path());
}

}  // namespace htcgrid::server
