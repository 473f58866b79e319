// This is a shepherd's side of htcgrid-node, which runs the DAG nodes that are more than one program.
#pragma once

#include "launcher/shepherd/sandbox.hpp"
#include "schemas/shepherd.pb.h"

namespace htcgrid::node {

/// Whether the step has a shortcut, and the files that it was made from are still the same.
[[nodiscard]] bool can_take_shortcut(const wire::Step& step);

/// Writes the orders for htcgrid-node into the sandbox, and returns how to run it.
[[nodiscard]] wire::Program write_orders(const Sandbox& sandbox, const wire::Command& command,
                                         const wire::RunTask& task,
                                         const std::vector<std::string>& bare_environment);

/// Replaces the result of the htcgrid-node process with the result that it reports for the DAG node.
void read_report(const Sandbox& sandbox, wire::Result& result);

}  // namespace htcgrid::node
