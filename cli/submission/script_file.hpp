// `submit --file` for batch scripts and HTCondor's submit files.
#pragma once

#include "cli/submission/submission.hpp"
#include "workflow/source.hpp"

namespace htcgrid::cli {

/// Returns nothing if the content is in one of Globus's languages, RSL or XML.
[[nodiscard]] std::optional<Submission> from_script_or_submit_file(const std::string& path,
                                                                   const std::string& content,
                                                                   const SubmitOptions& options,
                                                                   api::Gateway& gateway);

/// Returns the submission of the workflow in `file`. The caller has yet to add its tasks. `is_local` says
/// whether the gateway sees this machine's files.
[[nodiscard]] Submission workflow_submission(const fs::path& file, const SubmitOptions& options,
                                             bool is_local);

void print_warnings(const workflow::Warnings& warnings);

}  // namespace htcgrid::cli
