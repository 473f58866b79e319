#include "server/personal/supervisor.hpp"

#include <sys/prctl.h>

#include <utility>

#include "controller/local_site.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/lock.hpp"
#include "libhtcgrid/base/process_list.hpp"
#include "libhtcgrid/client/temporary_gateway.hpp"
#include "libhtcgrid/config/log.hpp"
#include "server/personal/dispatcher_addresses.hpp"
#include "server/personal/host_ownership.hpp"
#include "server/personal/postgres.hpp"
#include "server/personal/state_files.hpp"
#include "server/personal/stop_request.hpp"

namespace htcgrid::server {
namespace {

using namespace std::chrono_literals;

/// Our own children wake us when they die. Polling is for processes that an earlier supervisor started.
constexpr Clock::duration liveness_check_interval = 2s;

/// One process to keep alive.
class SupervisedProcess {
public:
    SupervisedProcess(const char* name, std::function<std::optional<pid_t>()> find,
                      std::function<pid_t()> start)
        : name_{name}, find_{std::move(find)}, start_{std::move(start)} {}

    [[nodiscard]] std::optional<pid_t> pid() const { return find_live_process(identity_); }
    [[nodiscard]] int early_deaths() const { return early_deaths_; }

    /// Restarts the process if it has died, and returns how soon to check again.
    Clock::duration restart_if_dead() {
        if (pid()) return liveness_check_interval;
        const auto now = Clock::now();
        if (!std::exchange(identity_, {}).empty()) {
            log::warn("the {} has stopped, and is being started again", name_);
            early_deaths_ = now - started_ < 2s ? early_deaths_ + 1 : 0;
            next_start_ = now + std::min<Clock::duration>(50ms * early_deaths_ * early_deaths_, 3s);
        }
        if (now < next_start_) return next_start_ - now;
        started_ = now;
        next_start_ = now + 1s;
        const auto running = find_();
        identity_ = process_identity(running ? *running : start_());
        return liveness_check_interval;
    }

private:
    const char* name_;
    std::function<std::optional<pid_t>()> find_;
    std::function<pid_t()> start_;
    std::string identity_;
    Clock::time_point started_;
    Clock::time_point next_start_;
    int early_deaths_ = 0;
};

/// Rotates a large log. PostgreSQL appends to its log, so the file can be emptied while it is open.
void rotate_log(const fs::path& file) {
    std::error_code error;
    if (fs::file_size(file, error) < 4 * mebibyte || error) return;
    fs::copy_file(file, fs::path{file}.replace_extension(".1.log"), fs::copy_options::overwrite_existing,
                  error);
    fs::resize_file(file, 0, error);
}

void stop_processes(const Home& home, std::optional<pid_t> server, std::optional<pid_t> database) {
    Settings settings;
    try {
        settings = read_settings(home.settings());
    } catch (const Error& error) {
        log::warn("{}", error.what());  // A mistake in that file must not prevent a stop.
    }
    if (server) end_process(*server, shutdown_signal, settings.kill_grace + 30s);
    controller::stop_local_launchers(home, settings);
    if (database) end_process(*database, postgres_fast_shutdown, 60s);
}

/// Returns after a signal, once everything has stopped.
void keep_running(const Home& home, HostOwnership& ownership, const RoleLock& lock,
                  const SignalWaiter& signals) {
    log::write_to(home.logs() / "supervisor.log");
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    const PrivatePostgres& postgres = ownership.postgres();
    SupervisedProcess database{"database", [&] { return postgres.pid(); }, [&] { return postgres.start(); }};
    SupervisedProcess server{"server", [&] { return server_pid(home); },
                             [&] { return start_role(home, "serve"); }};
    const bool is_temporary = has_temporary_gateway(home);
    log::RateLimitedWarning warn;
    while (!lock.is_orphaned()) {
        ownership.renew();
        reap_children();
        Clock::duration pause = liveness_check_interval;
        try {
            const int deaths = database.early_deaths();
            pause = std::min(database.restart_if_dead(), server.restart_if_dead());
            // PostgreSQL is expected to fail a few times while the processes of a killed predecessor exit.
            if (constexpr int tolerated = 6; database.early_deaths() > std::max(deaths, tolerated)) {
                fail(ErrorKind::unavailable, "PostgreSQL does not start:\n{}", last_lines(postgres.log(), 4));
            }
        } catch (const Error& error) {
            warn(error.what());
            write_failure(home, error);
        }
        for (const fs::path& file : {postgres.log(), home.logs() / "stderr.log"}) rotate_log(file);
        const int signal = signals.wait(pause).value_or(SIGCHLD);
        // A scheduler that ends a batch job signals all its processes, and its launchers then still need us.
        const bool is_told_to_stop = signal != SIGCHLD && signal != reload_signal;
        if (is_temporary ? ProcessList{home.temporary_users()}.is_empty() : is_told_to_stop) break;
        if (StopRequest::is_made(home)) break;
    }
    ownership.renew();
    stop_processes(home, server.pid(), database.pid());
    if (is_temporary) DispatcherAddresses::forget(home);
    remove_tree(home.host_ports());
    reap_children();
}

}  // namespace

std::optional<pid_t> server_pid(const Home& home) {
    const auto holder = RoleLock::holder(home.server_lock());
    return holder && holder->pid > 0 ? std::optional{holder->pid} : std::nullopt;
}

pid_t start_role(const Home& home, const char* role, const std::vector<std::string>& wrapper) {
    std::vector<std::string> words = wrapper;
    words.insert(words.end(), {sibling_program("htcgridd"), role});
    std::vector<std::string> environment = service_environment();
    environment.push_back("HTCGRID_HOME=" + home.root().native());
    return start_process({.program = words.front(),
                          .arguments = words,
                          .environment = std::move(environment),
                          .log = home.logs() / "stderr.log"});
}

void supervise(const Home& home) {
    const SignalWaiter signals{SIGTERM, SIGINT, SIGHUP, SIGCHLD, reload_signal};
    HostOwnership ownership{home};
    auto lock = RoleLock::try_take(home.supervisor_lock());
    if (!lock) return;
    keep_running(home, ownership, *lock, signals);
    if (lock->is_orphaned()) return;
    lock.reset();
    // The signal may have come from a logout or a shutdown, with no `down` to free the home for other hosts.
    if (const auto lifecycle = RoleLock::try_take(lifecycle_lock(home))) ownership.release_if_stopped();
}

void stop_services(const Home& home) {
    stop_processes(home, server_pid(home), PrivatePostgres{home}.pid());
}

}  // namespace htcgrid::server
