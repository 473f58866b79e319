// Digests what decides the result of one job of a submit file.
#pragma once

#include "libhtcgrid/client/sources.hpp"
#include "libhtcgrid/model/work_digest.hpp"
#include "schemas/workflow.pb.h"

namespace htcgrid::workflow {

/// Adds the job's arguments and the names of its files. Its variables and resource request are left out.
void add_proc(FieldDigest& digest, const wire::Proc& proc);

/// Returns the job's scripts and programs, except the system's. `environment` is the one that it may inherit.
[[nodiscard]] std::vector<FoundSource> sources_of(const wire::Proc& proc, const Environment& environment,
                                                  SourceFinder& finder);

/// Leaves out the programs in /bin, /usr/bin and the like, which may differ from node to node.
[[nodiscard]] std::vector<FoundSource> without_system_programs(std::vector<FoundSource> files);

}  // namespace htcgrid::workflow
