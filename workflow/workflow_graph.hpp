// Compiles the graph of a workflow into the message that the gateway takes. No I/O.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <htcgrid/job.hpp>

#include "schemas/workflow.pb.h"

namespace htcgrid::workflow {

struct GraphNode {
    std::string name;
    wire::Step step;
    wire::ResourceRequest resources;
    int priority = 0;
    std::string category;
    bool has_remote_job = false;  ///< It runs on the gateway's machine, and sends its job to a site.
    std::string version{};        ///< See libhtcgrid/model/node_version.hpp.
};

struct WorkflowGraph {
    std::vector<GraphNode> nodes;
    std::vector<Edge> edges;  ///< Their ends are positions in `nodes`.
    std::optional<int> final_node;
    std::map<std::string, int> max_running;  ///< The throttle of each category.
};

/// Similar nodes get neighbouring indices, in order of priority, because the ready task with the lowest index
/// in a task group starts first.
[[nodiscard]] wire::Plan compile_graph(WorkflowGraph graph);

/// Serializes the workflow. Throws if it is too large to fit in a request as base64.
[[nodiscard]] std::string encode(const wire::Plan& spec);

[[nodiscard]] wire::ResourceRequest request_of(const Resources& needs);

}  // namespace htcgrid::workflow
