// Makes, renews and removes the record that this host runs a home's gateway.
//
// No lock is involved. A record is put in place by renaming a directory that holds it, which on any POSIX
// file system, NFS and Lustre included, fails while the old directory holds another.
#pragma once

#include <mutex>
#include <set>
#include <thread>

#include "libhtcgrid/base/host_record.hpp"
#include "server/personal/postgres.hpp"

namespace htcgrid::server {

/// How often a running gateway touches its record.
inline constexpr std::chrono::seconds heartbeat_interval{2};

/// Returns text that changes with each heartbeat and each change to the database, on whichever host.
[[nodiscard]] std::string activity_stamp(const Home& home);

/// Returns true as soon as the activity stamp differs from `stamp`. It waits for `watch`, and for at least
/// three heartbeats. It compares no clocks.
[[nodiscard]] bool is_still_active(const Home& home, const std::string& stamp, Duration watch = {});

/// Records this host in place of `earlier`. Throws if another host has come first.
void record_this_host(const Home& home, const std::optional<HostRecord>& earlier);

/// While it lives the record names this host, and has a heartbeat. If the record is taken away, it kills the
/// database and the launchers, and ends this process.
class HostOwnership {
public:
    /// Whether this process's children are killed too. The server's must be, since it may have started a
    /// launcher since the last heartbeat. The supervisor's must not: they include the shepherds of a launcher
    /// that has died, which have yet to kill their tasks.
    enum class Children { spared, killed };

    /// Throws, having changed nothing, if another host has the home. Make it before taking a role's lock.
    explicit HostOwnership(const Home& home, Children children = Children::spared);

    /// Makes one heartbeat, for a thread that may have been suspended and is about to act. It is thread-safe.
    void renew();

    /// Lets any host start the home, unless something of it still runs here. The caller holds the lifecycle
    /// lock, and no role's.
    void release_if_stopped();

    /// Call this after the home's data have been replaced by an upgrade.
    void use_current_data();

    /// The result refers to the data that it began with, even after a takeover has replaced that.
    [[nodiscard]] const PrivatePostgres& postgres() const { return postgres_; }

private:
    [[noreturn]] void stop_at_once() const;

    Home home_;
    Children children_;
    HostRecord record_;
    DirectoryHandle run_;  // The home may be renamed.
    PrivatePostgres postgres_;
    std::mutex mutex_;
    std::set<std::string> launchers_;  // After a takeover, the home's files no longer name them.
    std::jthread heartbeat_;
};

}  // namespace htcgrid::server
