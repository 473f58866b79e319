// The jobs of one submit file, as a workflow without edges.
#pragma once

#include "workflow/condor/description.hpp"
#include "workflow/plan.hpp"

namespace htcgrid::workflow {

/// Stands for $(Cluster) until the job has an id.
inline constexpr std::string_view cluster_mark = "%(Cluster)";

[[nodiscard]] std::vector<wire::Proc> read_procs(const Description& description, const Setting& setting,
                                                 Library& library, const wire::Share& defaults,
                                                 Warnings& warnings);

/// Whether it is no more than its program.
[[nodiscard]] bool is_plain(const wire::Proc& proc);

/// `rules` are the retries and the like of each.
[[nodiscard]] wire::Plan plan_cluster(std::vector<wire::Proc> procs, const wire::Step& rules);

void fill_in_cluster(wire::Proc& proc, std::int64_t cluster);

}  // namespace htcgrid::workflow
