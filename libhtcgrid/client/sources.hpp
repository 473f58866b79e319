// Reads the scripts and programs that a command names (see model/source_names.hpp).
// cli/python/htcgrid/_sources.py does the same in Python.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include <htcgrid/job.hpp>

#include "libhtcgrid/base/files.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/limits.hpp"

namespace htcgrid {

struct FoundSource {
    std::string name;  ///< The name as it is written in the command.
    fs::path path;
    std::string stamp;   ///< The result of `file_stamp`, taken before the file was read.
    std::string digest;  ///< It is empty if there is no such file.
    std::optional<Timestamp> changed{};
};

/// Finds source files and computes their digests. It reads each file only once.
class SourceFinder {
public:
    [[nodiscard]] std::vector<FoundSource> in_command(std::span<const std::string> words,
                                                      const fs::path& directory,
                                                      std::string_view search_path);
    [[nodiscard]] FoundSource file(const std::string& name, const fs::path& path);

private:
    std::map<std::string, FoundSource> files_;
};

/// The PATH of a task that has these variables.
[[nodiscard]] std::string_view search_path_in(const Environment& environment);

/// The existing source files of all the job's tasks, each listed once. With `with_data`, their files of data
/// are listed too.
[[nodiscard]] std::vector<FoundSource> find_sources(const JobDescription& job,
                                                    std::int64_t most_tasks = limits::lines_per_job,
                                                    bool with_data = false);

/// The job's `sources`. Without a key or `resume` only its first tasks are looked at, so that a large job is
/// quick to submit. A later `resume` goes by the times of the other files.
[[nodiscard]] std::vector<SourceFile> sources_to_submit(const JobDescription& job);

[[nodiscard]] std::vector<SourceFile> names_and_digests(std::span<const FoundSource> sources);

}  // namespace htcgrid
