#pragma once

#include <string>
#include <vector>

#include "cli/submission/submission.hpp"

namespace htcgrid::cli {

/// Reads a whole file, or standard input for "-".
[[nodiscard]] std::string read_job_text(const std::string& path);

/// Overrides the job with the options that were given on the command line.
void apply_options(JobDescription& job, const SubmitOptions& options);

struct JobFile {
    std::vector<JobDescription> jobs;  ///< One job, or the subjobs of a multijob.
    bool is_dry_run = false;           ///< Whether the file itself asks for a dry run.
};

/// Reads the RSL or XML file of `submit --file`. `base` is the directory of a job that names none.
[[nodiscard]] JobFile read_job_file(const std::string& path, const std::string& content,
                                    const SubmitOptions& options, const api::AccountInfo& account,
                                    const std::string& base);

}  // namespace htcgrid::cli
