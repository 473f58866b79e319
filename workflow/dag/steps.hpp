// From a DAG to a plan. DAGMan reads a node's files when the node starts, and so does htcgrid-node. They are
// read beforehand too: to find mistakes, to learn what each node needs, and to spare the plain ones that
// reading.
#pragma once

#include "workflow/condor/description.hpp"
#include "workflow/dag/dag.hpp"

namespace htcgrid::workflow {

struct DagOptions {
    fs::path directory;
    Environment environment;
    wire::Share defaults;
    int retries = 0;
    bool checks_programs = true;  ///< And their input files.
    bool allows_missing = false;  ///< Any file may be made by an earlier node.
    int depth = 0;                ///< Within sub-DAGs.
    std::string site;             ///< Where the nodes that name none travel to.
};

[[nodiscard]] wire::Plan plan_dag(Dag dag, const DagOptions& options, Warnings& warnings);

/// What DAGMan tells a node as it starts.
struct Moment {
    std::int64_t workflow = 0;
    std::int64_t cluster = 0;
    int retry = 0;
    int dag_status = 0;
    std::int64_t failed_count = 0;
};

[[nodiscard]] Setting setting_of(const wire::Node& node, const Environment& environment,
                                 const Moment& moment);

}  // namespace htcgrid::workflow
