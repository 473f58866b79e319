// The machine at a remote site that ssh reaches: its account, its copy of the launcher, and the tunnel.
//
// Nodes dial the tunnel's relay, which is that launcher listening on the front end. It hands each connection
// to a port that ssh forwards to our dispatcher, and ends when our side of its standard input does.
#pragma once

#include <stop_token>

#include "libhtcgrid/system/command.hpp"
#include "libhtcgrid/system/network.hpp"
#include "libhtcgrid/system/ssh.hpp"

namespace htcgrid::controller {

class FrontEnd {
public:
    /// As a login shell there has them.
    struct Facts {
        std::string user;
        std::string home;
        std::string architecture;
        std::vector<std::string> environment;  ///< What a scheduler's commands need.
    };

    FrontEnd(SiteDefinition site, const fs::path& sockets, std::stop_token stop);

    /// If the host cannot be reached, the status is `ssh_failure`.
    [[nodiscard]] CommandResult run(const std::vector<std::string>& words, const std::string& directory,
                                    const std::string& input);

    // These throw if the host cannot be reached.
    const Facts& facts();
    /// Copies ours to below that directory unless it is there, sees that it runs, and returns its path.
    [[nodiscard]] std::string place_launcher(const std::string& directory);
    /// Returns where the nodes are to turn.
    Address open_tunnel(const std::string& launcher, std::uint16_t dispatcher_port);

    /// Nothing if none is open, or it has broken.
    [[nodiscard]] std::optional<Address> tunnel() const;
    void close_tunnel() { relay_ = {}; }

private:
    [[nodiscard]] CommandResult run_here(std::vector<std::string> words, std::string input = {}) const;
    /// Its output is what follows `ssh_mark`.
    [[nodiscard]] CommandResult run_script(const std::string& script, std::string input = {}) const;
    [[nodiscard]] std::string complaint(const CommandResult& result) const;

    SiteDefinition site_;
    Ssh ssh_;
    std::stop_token stop_;
    std::optional<Facts> facts_;
    std::string launcher_digest_;
    Fd relay_;
    Address relay_address_;
};

}  // namespace htcgrid::controller
