// Translates the ad that HTCondor submits into a job description. This file does no I/O.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <htcgrid/job.hpp>

#include "gram_adapter/condor/classad.hpp"
#include "libhtcgrid/formats/condor_syntax.hpp"

namespace htcgrid::condor {

namespace fs = std::filesystem;

/// A file or directory that goes to the task.
struct Upload {
    fs::path source;
    /// The name is empty for a directory whose content goes to the top of the task's directory.
    fs::path name;
    bool is_program = false;
};

struct TranslatedAd {
    JobDescription job;  ///< The job's key and input files are not filled in yet.
    std::vector<Upload> uploads;
    std::optional<fs::path> stdin_source;
    std::string proxy_path;
};

/// Throws an Error that names the submit command at fault.
[[nodiscard]] TranslatedAd read_submission(const ClassAd& ad);

/// Decides where a job's output files are written. Their names come from the gateway, and are not trusted.
class Destinations {
public:
    explicit Destinations(const ClassAd& ad);

    struct Place {
        fs::path path;
        /// The prefix of `path`, or all of it, that the user named. Only this may contain a symbolic link.
        fs::path user_prefix;
    };

    /// Returns nothing for a file that the job has not asked for.
    [[nodiscard]] std::optional<Place> of(const std::string& name) const;

private:
    fs::path directory_;
    std::map<std::string, fs::path> streams_;
    std::optional<std::vector<std::string>> listed_;
    Remaps remaps_;
};

}  // namespace htcgrid::condor
