// A workflow as DAGMan's language describes it, with its splices copied in.
#pragma once

#include <deque>

#include "libhtcgrid/system/host.hpp"
#include "schemas/workflow.pb.h"
#include "workflow/plan.hpp"
#include "workflow/source.hpp"

namespace htcgrid::workflow {

struct DagNode {
    enum class Role { usual, done, join };

    wire::Node node;
    wire::Step rules;  ///< Its retries and what aborts it.
    Place place;
    Role role = Role::usual;
    bool has_own_retries = false;
    int priority = 0;
    std::string category;
};

struct DagEdge {
    Edge edge;  ///< Between positions in `nodes`.
    const Place* place = nullptr;
};

struct Dag {
    std::deque<DagNode> nodes;
    std::vector<DagEdge> edges;
    std::deque<Place> edge_places;
    std::optional<int> final_node;
    std::map<std::string, int> most_running;  ///< By category.
    Environment environment;                  ///< From ENV SET.
};

/// In reader.cpp. Paths are relative to `directory`. The graph is checked, and the submit files are not
/// looked at.
[[nodiscard]] Dag read_dag(const fs::path& file, const fs::path& directory, Warnings& warnings);

// In graph.cpp. No I/O.

/// Every parent to every child. Where that would be very many edges, they meet in a node that does nothing.
void connect(Dag& dag, std::vector<int> parents, std::vector<int> children, const Place& place);
/// Drops repeated edges, and refuses a cycle.
void check_graph(Dag& dag);

/// But for the final node, which runs each time.
void mark_done(Dag& dag, const std::set<std::string>& names);

struct DagSize {
    std::int64_t nodes = 0;
    std::int64_t edges = 0;
};

/// As the files have it: without the nodes that `connect` has added.
[[nodiscard]] DagSize size_of(const Dag& dag);
[[nodiscard]] std::string to_dot(const Dag& dag);

}  // namespace htcgrid::workflow
