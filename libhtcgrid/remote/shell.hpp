// Shell scripts that a client runs by itself, here or on a site's front end, with the user's terminal.
#pragma once

#include <sys/types.h>

#include <optional>

#include "libhtcgrid/remote/ssh.hpp"

namespace htcgrid {

/// Starts a process that, unlike one from `start_process`, keeps our terminal for ssh's prompts and for
/// Ctrl-C. `in` and `out` are its standard input and output, or -1 for ours.
[[nodiscard]] pid_t start_attached(const std::vector<std::string>& words, int in, int out);

/// Runs scripts, whose standard error is ours. Each call throws `unavailable` if the connection is lost, or
/// if a SIGTERM that we have blocked is pending.
class Shell {
public:
    /// Scripts run on this machine, in the current directory.
    Shell() = default;
    /// Scripts run on that site's front end, in the account's home directory.
    Shell(const SiteDefinition& site, const fs::path& sockets);

    [[nodiscard]] pid_t start(const std::string& script, int in, int out = -1) const;
    /// Waits for a script and returns its exit status.
    [[nodiscard]] int await(pid_t child) const;
    [[nodiscard]] int run(const std::string& script) const;
    /// Runs a script and returns the first megabyte that it prints.
    [[nodiscard]] std::string output_of(const std::string& script) const;

private:
    std::optional<Ssh> ssh_;
    std::string host_;
    bool starts_at_home_ = false;
};

/// Pipes the output of one script into another, and returns whether both succeeded.
[[nodiscard]] bool pipe_between(const Shell& sender, const std::string& sending, const Shell& receiver,
                                const std::string& receiving);

}  // namespace htcgrid
