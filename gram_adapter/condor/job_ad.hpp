// From the ad that HTCondor submits to a job description. No I/O.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <htcgrid/job.hpp>

#include "gram_adapter/condor/classad.hpp"
#include "libhtcgrid/model/condor_syntax.hpp"

namespace htcgrid::condor {

namespace fs = std::filesystem;

/// A file or directory that goes to the task.
struct Upload {
    fs::path source;
    fs::path name;  ///< Empty for a directory whose content goes to the top.
    bool is_program = false;
};

struct Submission {
    JobDescription job;  ///< It lacks its key and its files.
    std::vector<Upload> uploads;
    std::optional<fs::path> stdin_source;
    std::string proxy_path;
};

/// Throws an Error that names the submit command at fault.
[[nodiscard]] Submission read_submission(const ClassAd& ad);

/// Where a job's output files are to be written. The gateway says what they are called, and is not trusted.
class Destinations {
public:
    explicit Destinations(const ClassAd& ad);

    struct Place {
        fs::path path;
        fs::path own_part;  ///< Its beginning, or all of it: what the user has named, and may be a link.
    };

    /// Nothing for a file that the job has not asked for.
    [[nodiscard]] std::optional<Place> of(const std::string& name) const;

private:
    fs::path directory_;
    std::map<std::string, fs::path> streams_;
    std::optional<std::vector<std::string>> listed_;
    Remaps remaps_;
};

}  // namespace htcgrid::condor
