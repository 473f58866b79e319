// Turns a job's `command` or `shell` into the arguments that its tasks are started with.
#pragma once

#include <string>
#include <vector>

#include "libhtcgrid/model/placeholders.hpp"

namespace htcgrid {

/// A command whose placeholders are still to be filled in. None of them is inside code unless its value is a
/// number: the script of a shell gets the values as arguments.
struct TaskArguments {
    std::vector<std::string> words;
    std::vector<std::size_t>
        fixed{};          ///< The positions of the words that htcgrid has written, which stay as they are.
    std::string shell{};  ///< The shell command that it comes from, if that has placeholders.
};

/// With `appends_value`, a command that has no placeholder gets its values as its last arguments. Throws if a
/// value would land in code.
[[nodiscard]] TaskArguments compile_command(const std::vector<std::string>& command, const std::string& shell,
                                            const Placeholders& placeholders, bool appends_value);
[[nodiscard]] TaskArguments task_arguments(const JobDescription& job);

[[nodiscard]] std::vector<std::string> fill_arguments(std::vector<std::string> words,
                                                      const std::vector<std::size_t>& fixed,
                                                      const Placeholders& placeholders,
                                                      const PlaceholderValues& values);

/// The arguments that run a shell command which has no placeholders.
[[nodiscard]] std::vector<std::string> shell_arguments(const std::string& shell);
/// This is the inverse of `shell_arguments`, and also knows a line of `commands`.
[[nodiscard]] std::optional<std::string> shell_command_in(const std::vector<std::string>& words);

}  // namespace htcgrid
