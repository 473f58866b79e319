// Running a short command to its end, within a time limit, and perhaps under another account.
#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "libhtcgrid/base/process.hpp"

namespace htcgrid {

struct Command {
    std::vector<std::string> words;  ///< The program is looked for on the PATH of `environment`.
    std::vector<std::string> environment;
    std::string user;  ///< The account to run as, through htcgrid-switch. If it is empty, ours is used.
    std::string directory = "/";
    std::string input;
    Duration timeout = std::chrono::minutes{1};
};

struct CommandResult {
    /// It is 128 plus the signal if one ended the command, and 125 to 127 if the command could not be run.
    int status = 0;
    bool has_timed_out = false;
    std::string out;
    std::string err;
};

/// The last few lines of a command's output, joined into one line.
[[nodiscard]] std::string summarize_output(std::string_view text);

/// The command line that runs `words` under that account. It restores the variables that the loader removes
/// from a set-uid program's environment.
[[nodiscard]] std::vector<std::string> as_user(const std::string& user,
                                               const std::vector<std::string>& environment,
                                               const std::vector<std::string>& words);

/// Throws if nothing could be started, or if a stop is requested. After a stop, the command runs on until its
/// timeout.
[[nodiscard]] CommandResult run_command(const Command& command, const std::stop_token& stop = {});

}  // namespace htcgrid
