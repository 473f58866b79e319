// What the commands of a submit file mean here.
#pragma once

#include "schemas/workflow.pb.h"
#include "workflow/condor/macros.hpp"

namespace htcgrid::workflow {

/// The job that the macros describe. `defaults` are for the needs that they do not state. Throws if it would
/// not do here what it does in HTCondor.
[[nodiscard]] wire::Proc read_proc(Macros& macros, const fs::path& directory, const wire::Share& defaults,
                                   Warnings& warnings);

/// Afterwards: names the lines that nothing has used.
void warn_of_unused(const Macros& macros, Warnings& warnings);

/// The files that the job cannot start without, and that are not there.
[[nodiscard]] std::vector<fs::path> missing_files(const wire::Proc& proc);

[[nodiscard]] bool is_url(std::string_view name);

}  // namespace htcgrid::workflow
