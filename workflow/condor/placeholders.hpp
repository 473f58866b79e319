// Placeholders for the values that are known only when a job starts.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace htcgrid::workflow {

/// Stands for $(Cluster) until the job has an id.
inline constexpr std::string_view cluster_mark = "%(Cluster)";
/// Stands for $$(CondorScratchDir) until the job has a scratch directory.
inline constexpr std::string_view scratch_mark = "%(CondorScratchDir)";

/// Returns the value of a macro function. If an argument depends on the job's id, it checks the call and
/// returns a placeholder for it, which begins with `cluster_mark`.
[[nodiscard]] std::string apply_or_postpone(std::string_view function,
                                            const std::vector<std::string>& arguments);

/// Replaces `cluster_mark` with the id, and each postponed call with its value.
[[nodiscard]] std::string with_cluster(std::string_view text, std::int64_t cluster);

}  // namespace htcgrid::workflow
