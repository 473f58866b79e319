// Finds the names of the scripts and programs in a command. Its other arguments are not looked at, since they
// may be data that the job itself changes.
#pragma once

#include <filesystem>
#include <functional>
#include <span>

#include "libhtcgrid/model/shell_script.hpp"

namespace htcgrid {

/// In a job's `sources`, the name of a file of data begins with this. It counts for `resume`, and not for a
/// key.
inline constexpr std::string_view data_source_prefix = "< ";

/// A name in a command, and how to look for its file.
struct NamedSource {
    std::string name;
    std::filesystem::path directory;
    bool is_script = false;  ///< A script's name is a path even if it has no slash.
    bool is_data = false;

    [[nodiscard]] bool is_relative_path() const;
    /// Its name in the `sources` of a job with that directory. The same name may mean another file after a
    /// `cd`, or in another task's directory.
    [[nodiscard]] std::string listed_name(const std::filesystem::path& job_directory) const;
};

struct SourceSearch {
    ShellVariables variables;
    /// Says whether a word after a wrapper such as `nice` is a program.
    std::function<bool(const NamedSource&)> is_runnable;
    std::function<void(NamedSource)> on_source;

    /// Finds the program, any program that it wraps (`nice ./a`), an interpreter's script (`python x.py`),
    /// and the sources of the commands in a shell's code (`sh -c './a | ./b'`).
    void in_command(std::span<const std::string> words, const std::filesystem::path& directory) const;
    void in_code(std::string_view code, std::filesystem::path directory) const;
    /// Finds those of the task's command and shell command, and with `with_data` its files of data.
    void in_task(const TaskSpec& task, const std::filesystem::path& directory, bool with_data) const;
};

/// The variables by which a shell would find files, in a task with that environment.
[[nodiscard]] ShellVariables shell_variables(ShellVariables environment, std::string_view search_path);

}  // namespace htcgrid
