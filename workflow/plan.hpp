// From the nodes of a workflow to the plan that the gateway takes. No I/O.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <htcgrid/job.hpp>

#include "schemas/workflow.pb.h"

namespace htcgrid::workflow {

struct PlannedNode {
    std::string name;
    wire::Step step;
    wire::Share share;
    int priority = 0;
    std::string category;
    bool travels = false;   ///< It runs on the gateway's machine, and only sends its job away.
    std::string version{};  ///< See libhtcgrid/model/node_version.hpp.
};

struct Outline {
    std::vector<PlannedNode> nodes;
    std::vector<Edge> edges;  ///< Between positions in `nodes`.
    std::optional<int> final_node;
    std::map<std::string, int> most_running;  ///< By category.
};

/// Like nodes get neighbouring indices, in order of priority, since of the ready tasks in a lane the lowest
/// goes first.
[[nodiscard]] wire::Plan arrange(Outline outline);

/// In base64 it must fit a request.
[[nodiscard]] std::string encode(const wire::Plan& plan);

[[nodiscard]] wire::Share share_of(const Resources& needs);

}  // namespace htcgrid::workflow
