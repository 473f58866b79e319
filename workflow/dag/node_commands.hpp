// The commands that say something of one node, or of ALL_NODES.
#pragma once

#include <functional>

#include "workflow/dag/dag.hpp"
#include "workflow/dag/words.hpp"

namespace htcgrid::workflow {

struct NodeCommand {
    std::string node;
    std::function<void(DagNode&)> apply;
};

/// Nothing if the keyword, which is in lower case, is of another kind. Names of categories get the prefix.
[[nodiscard]] std::optional<NodeCommand> parse_node_command(const std::string& keyword, Words& words,
                                                            const std::string& prefix, const Place& place,
                                                            Warnings& warnings);

/// One that starts with + is the same in every splice.
[[nodiscard]] std::string category_name(const std::string& prefix, const std::string& name);

}  // namespace htcgrid::workflow
