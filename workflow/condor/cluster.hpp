// Compiles the jobs of one submit file into a workflow without edges.
#pragma once

#include "workflow/condor/description.hpp"
#include "workflow/condor/placeholders.hpp"
#include "workflow/condor/tasks.hpp"

namespace htcgrid::workflow {

[[nodiscard]] std::vector<wire::Proc> read_procs(const SubmitDescription& description,
                                                 const EvaluationContext& context,
                                                 SubmitFileCache& submit_files,
                                                 const wire::ResourceRequest& defaults, Warnings& warnings);

/// Whether the job needs nothing but to run its program, and so can do without htcgrid-node.
[[nodiscard]] bool is_plain(const wire::Proc& proc);

/// Adds a task to the job for each of these, in their order.
void add_procs(JobDescription& job, std::vector<wire::Proc> procs, const Environment& environment);

void fill_in_cluster(wire::Proc& proc, std::int64_t cluster);

}  // namespace htcgrid::workflow
