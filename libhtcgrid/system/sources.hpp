// Finds the scripts and programs that a command names. Its other arguments are not looked at, since they may
// be data that the job itself changes. cli/python/htcgrid/_sources.py does the like.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include <htcgrid/job.hpp>

#include "libhtcgrid/system/files.hpp"
#include "libhtcgrid/system/host.hpp"

namespace htcgrid {

struct FoundSource {
    std::string name;  ///< As the command has it.
    fs::path path;
    std::string stamp;   ///< From `stamp_of`, before the file was read.
    std::string digest;  ///< Empty if there is no such file.
};

/// Reads each file once.
class SourceFinder {
public:
    /// The program, any that it wraps (`nice ./a`), an interpreter's script (`python x.py`), and those of the
    /// commands in a shell's code (`sh -c './a | ./b'`).
    [[nodiscard]] std::vector<FoundSource> in_command(std::span<const std::string> words,
                                                      const fs::path& directory,
                                                      std::string_view search_path);
    [[nodiscard]] FoundSource file(const std::string& name, const fs::path& path);

private:
    std::map<std::string, FoundSource> files_;
};

/// The PATH of a task that has these variables.
[[nodiscard]] std::string_view search_path_in(const Environment& environment);

/// Those of all the job's tasks that are there, each once.
[[nodiscard]] std::vector<FoundSource> find_sources(const JobDescription& job);

[[nodiscard]] std::vector<SourceFile> names_and_digests(std::span<const FoundSource> sources);

}  // namespace htcgrid
