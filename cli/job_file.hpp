#pragma once

#include <string>
#include <vector>

#include "cli/submission.hpp"

namespace htcgrid::cli {

/// The whole of a file, or of standard input for "-".
[[nodiscard]] std::string read_job_text(const std::string& path);

/// Those that were given override the job.
void apply_options(JobDescription& job, const SubmitOptions& options);

struct JobFile {
    std::vector<JobDescription> jobs;  ///< One, or the subjobs of a multijob.
    bool is_dry_run = false;           ///< The file itself asks for that.
};

/// For `submit --file`, in RSL or XML. `base` is
/// the directory of a job that names none.
[[nodiscard]] JobFile read_job_file(const std::string& path, const std::string& content,
                                    const SubmitOptions& options, const api::AccountInfo& account,
                                    const std::string& base);

}  // namespace htcgrid::cli
