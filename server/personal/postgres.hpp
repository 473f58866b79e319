#pragma once

#include <optional>
#include <string>

#include "libhtcgrid/base/home.hpp"
#include "libhtcgrid/base/process.hpp"

namespace htcgrid::server {

/// Returns the `postgres` program that this home runs, or would run. Throws if it is not installed.
[[nodiscard]] fs::path postgres_program(const Home& home);

inline constexpr int postgres_fast_shutdown = SIGINT;

/// Where a takeover or an upgrade puts the data that is about to replace the home's.
[[nodiscard]] fs::path next_cluster_directory(const Home& home);

/// The PostgreSQL of one home. It listens on no network, and its socket is in a private directory.
///
/// It is given its directory as an open descriptor and not as a path. So the path may be of any length,
/// and root's PostgreSQL, which must run under another account, needs no right to pass through it.
class PrivatePostgres {
public:
    explicit PrivatePostgres(const Home& home);
    /// This is for a cluster that is being made to replace the home's.
    PrivatePostgres(const Home& home, const fs::path& directory);

    /// The result is valid only in this process, and while this object lives.
    [[nodiscard]] std::string conninfo() const;
    /// The result is valid in any process of the user.
    [[nodiscard]] std::string shareable_conninfo() const;
    [[nodiscard]] const fs::path& log() const { return log_; }
    /// Returns text that stays the same while the data stay in place, and differs for any copy of them.
    [[nodiscard]] std::string data_stamp() const;
    /// Gives a copy the stamp of its original, which has certainly not been written since.
    void inherit_stamp(const std::string& stamp) const;

    /// Creates the cluster unless it exists. A crash meanwhile leaves none. Throws if its version is missing.
    void initialise(std::optional<int> major = std::nullopt) const;
    [[nodiscard]] pid_t start() const;
    void stop() const;
    [[nodiscard]] std::optional<pid_t> pid() const;
    /// Whether that process is the server of this very directory, or one of its children.
    [[nodiscard]] bool runs_as(pid_t process) const;

private:
    [[nodiscard]] std::optional<pid_t> recorded_pid() const;
    [[nodiscard]] pid_t launch(const fs::path& path, std::vector<std::string> arguments) const;

    std::optional<Account> account_;
    fs::path directory_;
    fs::path log_;
    DirectoryHandle handle_;
    std::string cluster_name_;
};

}  // namespace htcgrid::server
