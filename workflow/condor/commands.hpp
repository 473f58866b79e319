// Translates the commands of a submit file into htcgrid's terms.
#pragma once

#include "schemas/workflow.pb.h"
#include "workflow/condor/macros.hpp"

namespace htcgrid::workflow {

/// Returns the job that the macros describe. `defaults` gives the resources that they do not state. Throws if
/// the job would behave differently here than in HTCondor.
[[nodiscard]] wire::Proc read_proc(Macros& macros, const fs::path& directory,
                                   const wire::ResourceRequest& defaults, Warnings& warnings);

/// Warns of the lines that nothing has used. Call it after `read_proc`.
void warn_of_unused(const Macros& macros, Warnings& warnings);

/// Returns the missing files that the job needs in order to start.
[[nodiscard]] std::vector<fs::path> missing_files(const wire::Proc& proc);

}  // namespace htcgrid::workflow
