// Finds the scripts and programs that a command names. Its other arguments are not looked at, since they may
// be data that the job itself changes. cli/python/htcgrid/_sources.py does the same in Python.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include <htcgrid/job.hpp>

#include "libhtcgrid/base/files.hpp"
#include "libhtcgrid/base/host.hpp"

namespace htcgrid {

struct FoundSource {
    std::string name;  ///< The name as it is written in the command.
    fs::path path;
    std::string stamp;   ///< The result of `file_stamp`, taken before the file was read.
    std::string digest;  ///< It is empty if there is no such file.
};

/// Finds source files and computes their digests. It reads each file only once.
class SourceFinder {
public:
    /// Finds the program, any program that it wraps (`nice ./a`), an interpreter's script (`python x.py`),
    /// and the sources of the commands in a shell's code (`sh -c './a | ./b'`).
    [[nodiscard]] std::vector<FoundSource> in_command(std::span<const std::string> words,
                                                      const fs::path& directory,
                                                      std::string_view search_path);
    [[nodiscard]] FoundSource file(const std::string& name, const fs::path& path);

private:
    std::map<std::string, FoundSource> files_;
};

/// The PATH of a task that has these variables.
[[nodiscard]] std::string_view search_path_in(const Environment& environment);

/// The existing source files of all the job's tasks, each listed once.
[[nodiscard]] std::vector<FoundSource> find_sources(const JobDescription& job);

[[nodiscard]] std::vector<SourceFile> names_and_digests(std::span<const FoundSource> sources);

}  // namespace htcgrid
