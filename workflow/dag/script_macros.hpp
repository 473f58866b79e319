// The macros that may be arguments of a PRE or POST script, such as $RETURN. It does no I/O.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "schemas/workflow.pb.h"
#include "workflow/dag/compile.hpp"

namespace htcgrid::workflow {

/// What DAGMan tells a POST script of a job that could not be submitted.
inline constexpr int never_ran = -1001;
/// What it tells of a job that was removed, as one is that runs past its time limit.
inline constexpr int was_removed = -1002;

/// Refuses an argument that starts with $ and is no macro that the script can have here.
void check_script_macros(const wire::Node::Script& script, bool is_post);

/// Refuses the macros whose values are unknown once the node's jobs have run as a child job. `is_count_fixed`
/// says whether the submit file alone decides how many jobs there are.
void check_macros_for_many_jobs(const wire::Node::Script& post, bool is_count_fixed);

/// Whether the script has a macro that depends on the number of the node's jobs.
[[nodiscard]] bool needs_job_count(const wire::Node::Script& script);

/// Replaces $NODE_COUNT, which is known as soon as the DAG has been read.
void fill_in_node_count(wire::Node& node, std::int64_t count);

/// How a node's jobs have ended.
struct JobsOutcome {
    int result = 0;  ///< The exit status, minus the signal, `never_ran` or `was_removed`.
    std::int64_t count = 1;
};

/// Returns the script's words with the macros replaced. Only a POST script has an `outcome`.
[[nodiscard]] std::vector<std::string> script_words(const wire::Node& node, const StartupValues& startup,
                                                    int max_retries,
                                                    const std::optional<JobsOutcome>& outcome);

}  // namespace htcgrid::workflow
