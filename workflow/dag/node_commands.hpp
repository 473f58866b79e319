// Parses the DAG commands that apply to one node, or to ALL_NODES.
#pragma once

#include <functional>

#include "workflow/dag/dag.hpp"
#include "workflow/dag/word_reader.hpp"

namespace htcgrid::workflow {

struct NodeCommand {
    std::string node;
    std::function<void(DagNode&)> apply;
};

/// Returns nothing if the lower-case keyword is not a node command. Category names get the prefix.
[[nodiscard]] std::optional<NodeCommand> parse_node_command(const std::string& keyword, WordReader& words,
                                                            const std::string& prefix,
                                                            const SourceLocation& location,
                                                            Warnings& warnings);

/// Adds a splice's prefix, unless the name starts with +, which makes it the same in every splice.
[[nodiscard]] std::string category_name(const std::string& prefix, const std::string& name);

}  // namespace htcgrid::workflow
