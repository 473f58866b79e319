// A workflow as DAGMan's language describes it, with its splices copied in.
#pragma once

#include <deque>

#include "libhtcgrid/base/host.hpp"
#include "schemas/workflow.pb.h"
#include "workflow/condor/tasks.hpp"
#include "workflow/source.hpp"

namespace htcgrid::workflow {

struct DagNode {
    enum class Role { normal, done, join };

    wire::Node node;
    std::optional<int> retries;
    std::optional<ExitRules> exit_rules;
    std::vector<SourceFile> stamps;  ///< Those of the files that its version was made from.
    SourceLocation location;
    Role role = Role::normal;

    int priority = 0;
    std::string category;
};

struct DagEdge {
    Edge edge;  ///< Its ends are positions in `nodes`.
    const SourceLocation* location = nullptr;
};

struct Dag {
    std::deque<DagNode> nodes;
    std::vector<DagEdge> edges;
    std::deque<SourceLocation> edge_locations;
    std::optional<int> final_node;
    std::map<std::string, int> max_running;  ///< The throttle of each category.
    Environment environment;                 ///< The variables from ENV SET.
};

/// Reads a DAG and checks its graph, but not its submit files. Paths are relative to `directory`. It is
/// defined in reader.cpp.
[[nodiscard]] Dag read_dag(const fs::path& file, const fs::path& directory, Warnings& warnings);

// The rest is defined in graph.cpp, and does no I/O.

/// Connects every parent to every child. Where that would take very many edges, they meet in a join node that
/// does nothing.
void connect(Dag& dag, std::vector<int> parents, std::vector<int> children, const SourceLocation& location);
/// Drops repeated edges, and refuses a cycle.
void check_graph(Dag& dag);

/// Marks the named nodes as done, except the final node, which runs each time.
void mark_done(Dag& dag, const std::set<std::string>& names);

struct DagSize {
    std::int64_t nodes = 0;
    std::int64_t edges = 0;
};

/// Counts the nodes and edges as the files have them, without the join nodes that `connect` has added.
[[nodiscard]] DagSize size_of(const Dag& dag);
[[nodiscard]] std::string to_dot(const Dag& dag);

}  // namespace htcgrid::workflow
