// Compiles a DAG into a job of tasks. DAGMan reads a node's files when the node starts,
// and so does htcgrid-node. They are also read here, beforehand: to find mistakes, to learn what each node
// needs, and so that plain nodes can skip the later reading.
#pragma once

#include "workflow/condor/description.hpp"
#include "workflow/dag/dag.hpp"
#include "workflow/dag/directory_copy.hpp"

namespace htcgrid::workflow {

struct DagOptions {
    fs::path directory;
    Environment environment;

    bool checks_programs = true;  ///< Whether to check that programs and input files exist.
    bool allows_missing = false;  ///< Whether any missing file may yet be made by an earlier node.
    int depth = 0;                ///< How deeply this DAG is nested in others.
    std::string site;             ///< The site for the jobs of nodes that name none.
    std::optional<Relocation>
        relocation{};  ///< It is set if the workflow is to run in a copy of `directory`.
};

/// Returns `job` with a task for each node, in their order. Its resources, priority and retries are their
/// defaults.
[[nodiscard]] JobDescription compile_dag(Dag dag, JobDescription job, const DagOptions& options,
                                         Warnings& warnings);

/// The values that DAGMan gives a node when it starts.
struct StartupValues {
    std::int64_t workflow = 0;
    std::int64_t cluster = 0;
    int retry = 0;
    int dag_status = 0;
    std::int64_t failed_count = 0;
    std::int64_t time = 0;  ///< In seconds since 1970.
};

[[nodiscard]] EvaluationContext evaluation_context_of(const wire::Node& node, const Environment& environment,
                                                      const StartupValues& startup);

}  // namespace htcgrid::workflow
