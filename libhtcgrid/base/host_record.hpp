// Which host runs a home's gateway. A home may be on a shared file system, where locks may be local to each
// host, and where another host's pids and sockets mean nothing. So the home holds a record of the host.
#pragma once

#include <optional>
#include <string>

#include "libhtcgrid/base/home.hpp"

namespace htcgrid {

struct HostIdentity {
    std::string name;
    std::string boot_id;
    std::string pid_namespace;

    [[nodiscard]] static HostIdentity of_this_process();
    /// A line for each field. The Python client reads the first two.
    [[nodiscard]] std::string text() const;

    friend bool operator==(const HostIdentity&, const HostIdentity&) = default;
};

struct HostRecord {
    fs::path file;  ///< Its name is random, so that deleting it cannot delete a later record.
    HostIdentity host;
};

/// The directory that holds the one record, from `up` until everything has stopped. A backup leaves it out,
/// as it does every other `*.lock`.
[[nodiscard]] inline fs::path host_record_directory(const Home& home) {
    return home.run() / "host.lock";
}

/// The directory of the private PostgreSQL, with its socket and its `data/`.
[[nodiscard]] inline fs::path postgres_directory(const Home& home) {
    return home.database() / "cluster";
}

[[nodiscard]] std::optional<HostRecord> read_host_record(const Home& home);

/// Whether the supervisor or the server holds its lock. Neither may call this: opening and closing the file
/// would drop its own lock.
[[nodiscard]] bool is_gateway_lock_held(const Home& home);

/// The name of the host that runs the gateway, or that died while it did, unless that is this host.
[[nodiscard]] std::optional<std::string> other_host(const Home& home);

/// Throws the Error that tells a user where the gateway runs, for what can be done only there.
[[noreturn]] void fail_on_other_host(const Home& home, const std::string& host);
[[noreturn]] void fail_on_silent_host(const Home& home, const std::string& host);

/// Makes NFS forget that a file was missing from the directory, which another host may have made since.
void refresh_directory(const fs::path& directory);

}  // namespace htcgrid
