// A shepherd's side of htcgrid-node, which runs those nodes of a workflow that are more than one program.
#pragma once

#include "launcher/shepherd/sandbox.hpp"
#include "schemas/shepherd.pb.h"

namespace htcgrid::node {

/// Whether the step has a shortcut, and the files that it was made from are still the same.
[[nodiscard]] bool can_take_shortcut(const wire::Step& step);

/// Returns how to run htcgrid-node.
[[nodiscard]] wire::Program write_orders(const Sandbox& sandbox, const wire::Command& command,
                                         const wire::RunTask& task,
                                         const std::vector<std::string>& bare_environment);

/// Puts the node's ending in place of that of htcgrid-node.
void read_report(const Sandbox& sandbox, wire::Result& result);

}  // namespace htcgrid::node
