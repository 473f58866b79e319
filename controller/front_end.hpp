// The machine at a remote site that ssh reaches: its account, its copy of the launcher, and the tunnel.
//
// Nodes connect to the tunnel's relay, which is that launcher listening on the front end. The relay hands
// each connection to a port that ssh forwards to our dispatcher, and exits when we close its standard input.
#pragma once

#include <stop_token>

#include "libhtcgrid/base/command.hpp"
#include "libhtcgrid/base/network.hpp"
#include "libhtcgrid/remote/ssh.hpp"

namespace htcgrid::controller {

/// The launcher to send to another machine. The static one is preferred, because it needs no libraries there.
[[nodiscard]] fs::path portable_launcher();

class FrontEnd {
public:
    /// The account and machine, as a login shell on the front end sees them.
    struct LoginInfo {
        std::string user;
        std::string home;
        std::string architecture;
        std::vector<std::string> environment;  ///< The variables that a scheduler's commands need.
    };

    FrontEnd(SiteDefinition site, const fs::path& sockets, std::stop_token stop);

    /// If the host cannot be reached, the status is `ssh_failure`.
    [[nodiscard]] CommandResult run(const std::vector<std::string>& words, const std::string& directory,
                                    const std::string& input);

    // These throw if the host cannot be reached.
    const LoginInfo& login_info();
    /// Copies our launcher into that directory unless it is there, checks that it runs, and returns its path.
    [[nodiscard]] std::string install_launcher(const std::string& directory);
    /// Returns the address that the nodes are to connect to.
    Address open_tunnel(const std::string& launcher, std::uint16_t dispatcher_port);

    /// Returns the relay's address, or nothing if no tunnel is open or it has broken.
    [[nodiscard]] std::optional<Address> tunnel() const;
    void close_tunnel() { relay_ = {}; }

private:
    [[nodiscard]] CommandResult run_locally(std::vector<std::string> words, std::string input = {}) const;
    /// The result has only the output after `ssh_mark`.
    [[nodiscard]] CommandResult run_script(const std::string& script, std::string input = {}) const;
    [[nodiscard]] std::string failure_message(const CommandResult& result) const;

    SiteDefinition site_;
    Ssh ssh_;
    std::stop_token stop_;
    std::optional<LoginInfo> login_info_;
    std::string launcher_digest_;
    Fd relay_;
    Address relay_address_;
};

}  // namespace htcgrid::controller
