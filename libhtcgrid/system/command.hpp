// Running a short command to its end, within a time limit, and perhaps under another account.
#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "libhtcgrid/system/process.hpp"

namespace htcgrid {

struct Command {
    std::vector<std::string> words;  ///< The program is looked for on the PATH of `environment`.
    std::vector<std::string> environment;
    std::string user;  ///< Empty for ourselves. Any other takes htcgrid-switch.
    std::string directory = "/";
    std::string input;
    Duration patience = std::chrono::minutes{1};
};

struct CommandResult {
    int status = 0;  ///< 128 plus the signal if one ended it; 125 to 127 if it could not be run.
    bool has_timed_out = false;
    std::string out;
    std::string err;
};

/// The last few lines of what a command has printed, as one.
[[nodiscard]] std::string gist(std::string_view text);

/// The words that run `words` under that account, with variables that a set-uid program would be robbed of.
[[nodiscard]] std::vector<std::string> as_user(const std::string& user,
                                               const std::vector<std::string>& environment,
                                               const std::vector<std::string>& words);

/// Throws if nothing could be started, or on a stop, which leaves the command to its time limit.
[[nodiscard]] CommandResult run_command(const Command& command, const std::stop_token& stop = {});

}  // namespace htcgrid
