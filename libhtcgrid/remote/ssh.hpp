// Builds command lines for the user's own OpenSSH. All commands for one host use one connection, which the
// first of them opens.
#pragma once

#include <string>
#include <vector>

#include "libhtcgrid/base/files.hpp"
#include "libhtcgrid/model/site_definition.hpp"

namespace htcgrid {

/// The exit status by which ssh reports its own failure.
inline constexpr int ssh_failure = 255;

/// An account's start-up files may print something, so a script whose output is read prints this line first.
inline constexpr std::string_view ssh_mark = "htcgrid-begins";

class Ssh {
public:
    enum class Prompts : bool { none, on_terminal };

    /// Makes the directory `sockets` if need be. A host whose key is not known is refused, or asked about.
    Ssh(const SiteDefinition& site, const fs::path& sockets, Prompts prompts = Prompts::none);

    /// The command that runs a script in /bin/sh on the host, in the account's home. The script arrives
    /// unchanged, whatever the login shell. This asks ssh for the user's settings, which may take a moment.
    [[nodiscard]] std::vector<std::string> command_to_run(std::string_view script) const;
    /// The command that makes the open connection forward a loopback port of the host to one of ours. It
    /// prints the host's port.
    [[nodiscard]] std::vector<std::string> command_to_forward(std::uint16_t port) const;

private:
    std::string host_;
    std::vector<std::string> arguments_;  ///< The user's own.
    fs::path sockets_;
    std::vector<std::string> words_;
    std::vector<std::string> connection_words_;  ///< The first of the words, which only name the connection.
};

/// Makes later connections use this process's ssh agent, if it has one. The gateway outlives each login, and
/// so each agent.
void remember_agent(const fs::path& sockets);

/// Closes all the connections whose sockets lie there.
void close_connections(const fs::path& sockets);

/// Quotes a path as one word for a shell, in which a leading ~/ still means the home.
[[nodiscard]] std::string shell_path(std::string_view path);

}  // namespace htcgrid
