#pragma once

#include <string_view>

#include "libhtcgrid/base/files.hpp"

namespace htcgrid {

/// Where the gateway of a site listens by default.
inline constexpr const char* site_socket = "/run/htcgrid/api.sock";

/// The directory where personal mode keeps its files. Only the owner can enter its subdirectories.
class Home {
public:
    explicit Home(const fs::path& root);

    /// Returns $HTCGRID_HOME, or by default ~/.htcgrid.
    [[nodiscard]] static Home from_environment();

    static constexpr std::string_view api_socket_name = "api.sock";

    [[nodiscard]] const fs::path& root() const { return root_; }
    [[nodiscard]] fs::path settings() const { return root_ / "htcgrid.toml"; }
    [[nodiscard]] fs::path database() const { return root_ / "database"; }
    [[nodiscard]] fs::path logs() const { return root_ / "log"; }
    [[nodiscard]] fs::path overflow() const { return root_ / "output"; }
    [[nodiscard]] fs::path files() const { return root_ / "files"; }
    [[nodiscard]] fs::path partitions() const { return root_ / "partitions"; }
    /// The scripts and logs of batch jobs.
    [[nodiscard]] fs::path batch() const { return root_ / "batch"; }
    [[nodiscard]] fs::path scratch() const { return root_ / "scratch"; }
    /// The sockets of ssh connections. It is there once any remote site has been added, with or without ssh.
    [[nodiscard]] fs::path connections() const { return root_ / "ssh"; }
    /// The CA, host certificate and proxy that `up --grid` makes if it is given none.
    [[nodiscard]] fs::path grid_security() const { return root_ / "grid-security"; }
    /// The API socket, locks, the dispatcher's key, and what must be remembered across a restart.
    [[nodiscard]] fs::path run() const { return root_ / "run"; }
    [[nodiscard]] fs::path supervisor_lock() const { return run() / "supervisor.lock"; }
    [[nodiscard]] fs::path server_lock() const { return run() / "server.lock"; }

    /// How to reach the private PostgreSQL, as of the last `up`.
    [[nodiscard]] fs::path conninfo() const { return run() / "conninfo"; }

    /// What `htcgrid env` exports about the grid protocols, in JSON. The file exists while they are enabled.
    [[nodiscard]] fs::path grid_exports() const { return run() / "grid-exports"; }

    /// The commands for which a temporary gateway runs (libhtcgrid/client/temporary_gateway.hpp).
    [[nodiscard]] fs::path temporary_users() const { return run() / "temporary"; }
    /// The batch job in which the gateway was last started. The file is absent if that was in none.
    [[nodiscard]] fs::path gateway_batch_job() const { return run() / "batch-job"; }
    /// Where commands on other hosts ask for a port (libhtcgrid/client/other_host.hpp).
    [[nodiscard]] fs::path host_ports() const { return run() / "host-ports"; }
    /// The key and certificate by which those commands and the gateway know each other.
    [[nodiscard]] fs::path host_credential() const { return run() / "hosts.pem"; }

    void create() const;

    /// Whether the gateway runs on any host, or has a supervisor that is about to restart it.
    [[nodiscard]] bool is_up() const;
    /// Throws an error that gives the remedy, unless the gateway is up on this host.
    void require_up() const;

private:
    fs::path root_;
};

}  // namespace htcgrid
