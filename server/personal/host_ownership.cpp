#include "server/personal/host_ownership.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <condition_variable>
#include <cstdlib>

#include "controller/local_site.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/signals.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/config/log.hpp"

namespace htcgrid::server {
namespace {

using namespace std::chrono_literals;

/// Returns the record that names this host, which it makes if the home is free.
HostRecord acquire_home(const Home& home) {
    const HostIdentity self = HostIdentity::of_this_process();
    for (;;) {
        const auto record = read_host_record(home);
        if (record && record->host == self) return *record;
        if (const auto host = other_host(home)) fail_on_other_host(home, *host);
        // The name is ours. Either we have rebooted, or two hosts or containers share that name.
        if (record && is_still_active(home, activity_stamp(home)))
            fail_on_other_host(home, "another host or container named " + self.name);
        record_this_host(home, record);
    }
}

void kill_each_process_that(const std::function<bool(const ProcessStatus&)>& matches) {
    std::error_code ignored;
    for (const auto& entry : fs::directory_iterator{"/proc", ignored}) {
        const auto pid = to_integer<pid_t>(entry.path().filename().native());
        const auto status = pid ? process_status(*pid) : std::nullopt;
        if (status && matches(*status)) ::kill(status->pid, SIGKILL);
    }
}

}  // namespace

std::string activity_stamp(const Home& home) {
    const fs::path data = postgres_directory(home) / "data";
    std::set<fs::path> files{data / "global/pg_control"};
    for (const fs::path& directory : {host_record_directory(home), data / "pg_wal"}) {
        std::error_code ignored;
        files.insert(fs::directory_iterator{directory, ignored}, fs::directory_iterator{});
    }
    std::string stamp;
    for (const fs::path& file : files) {
        // NFS answers from its cache, unless the file has just been opened.
        const Fd opened{::open(file.c_str(), O_RDONLY | O_CLOEXEC)};
        stamp += file.filename().native() + file_stamp(file);
    }
    return stamp;
}

bool is_still_active(const Home& home, const std::string& stamp, Duration watch) {
    const auto end = Clock::now() + std::max<Duration>(watch, 3 * heartbeat_interval);
    while (Clock::now() < end) {
        std::this_thread::sleep_for(250ms);
        if (activity_stamp(home) != stamp) return true;
    }
    return false;
}

void record_this_host(const Home& home, const std::optional<HostRecord>& earlier) {
    const HostIdentity self = HostIdentity::of_this_process();
    const std::string name = random_token();
    const fs::path draft = home.run() / (name + ".lock");
    try {
        make_private_directory(draft);
        replace_file(draft / name, self.text());
        if (earlier) ::unlink(earlier->file.c_str());
        int error = 0;
        std::optional<HostRecord> record;
        // The record decides, since NFS may report a failure for a rename that it has done.
        const auto is_settled = [&] {
            error = ::rename(draft.c_str(), host_record_directory(home).c_str()) == 0 ? 0 : errno;
            record = read_host_record(home);
            return record || (error != ENOTEMPTY && error != EEXIST);
        };
        poll_until(is_settled, 5s);
        if (!record) fail_on_file("replace", host_record_directory(home), error);
        if (record->host != self) fail_on_other_host(home, record->host.name);
    } catch (const Error&) {
        remove_tree(draft);
        throw;
    }
    remove_tree(draft);
}

HostOwnership::HostOwnership(const Home& home, Children children)
    : home_{home}, children_{children}, record_{acquire_home(home)}, run_{home.run()}, postgres_{home} {
    renew();
    const SignalsBlocked blocked;
    heartbeat_ = std::jthread{[this](const std::stop_token& stop) {
        std::mutex mutex;
        std::unique_lock lock{mutex};
        std::condition_variable_any stopping;
        while (!stopping.wait_for(lock, stop, heartbeat_interval, [&] { return stop.stop_requested(); }))
            renew();
    }};
}

void HostOwnership::use_current_data() {
    const std::scoped_lock lock{mutex_};
    postgres_ = PrivatePostgres{home_};
}

void HostOwnership::renew() {
    const std::scoped_lock lock{mutex_};
    std::erase_if(launchers_, [](const std::string& identity) { return !find_live_process(identity); });
    for (const pid_t pid : controller::local_launchers(home_)) launchers_.insert(process_identity(pid));

    const fs::path path = run_.short_path() / record_.file.lexically_relative(home_.run());
    const Fd file{::open(path.c_str(), O_WRONLY | O_CLOEXEC)};
    if (!file) {
        // If the whole home has been deleted, the roles stop in good order by themselves.
        const bool is_gone = errno == ENOENT || errno == ESTALE;
        if (is_gone && ::access((run_.short_path() / home_.conninfo().filename()).c_str(), F_OK) == 0)
            stop_at_once();
        return;
    }
    ::futimens(file.get(), nullptr);
    // A laptop changes its name with its network.
    if (const HostIdentity self = HostIdentity::of_this_process(); self != record_.host) {
        const std::string text = self.text();
        if (try_write(file.get(), text) && ::ftruncate(file.get(), std::ssize(text)) == 0)
            record_.host = self;
    }
}

/// An orderly stop would write to the database, and cancel batch jobs that are the new host's by now. A
/// launcher's shepherds kill its tasks when it dies.
void HostOwnership::stop_at_once() const {
    for (const std::string& identity : launchers_) {
        if (const auto pid = find_live_process(identity)) ::kill(*pid, SIGKILL);
    }
    kill_each_process_that([&](const ProcessStatus& process) {
        return postgres_.runs_as(process.pid) ||
               (children_ == Children::killed && process.parent == ::getpid());
    });
    log::warn("the home has been taken over from {}, so the gateway there stops", record_.host.name);
    std::_Exit(exit_no_gateway);
}

void HostOwnership::release_if_stopped() {
    if (is_gateway_lock_held(home_) || postgres_.pid() || !controller::local_launchers(home_).empty()) return;
    heartbeat_ = {};
    // With the pid file of a PostgreSQL that has crashed, the name in this lock would count as a record.
    std::error_code ignored;
    fs::resize_file(home_.supervisor_lock(), 0, ignored);
    ::unlink(record_.file.c_str());
}

}  // namespace htcgrid::server
