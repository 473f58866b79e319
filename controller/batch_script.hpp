// Generates the shell scripts of a batch job. It does no I/O.
//
// job.sh runs once, works out the time left, and starts node.sh on each node. node.sh runs the site's set-up
// and becomes the launcher. Every name, project and path in either script is quoted.
#pragma once

#include <string>

#include "controller/drivers/driver.hpp"

namespace htcgrid::controller {

[[nodiscard]] std::string job_script(const BatchRequest& request);
[[nodiscard]] std::string node_script(const BatchRequest& request);

/// Returns the path by which the partition's nodes find one of its files.
[[nodiscard]] std::string path_on_node(const BatchRequest& request, std::string_view file);

/// Returns shell code that creates the partition's private directory with both scripts and the ticket. The
/// code contains the partition's secret, so pass it on a shell's standard input.
[[nodiscard]] std::string install_script(const BatchRequest& request, const std::string& ticket);

/// Returns shell code that writes a new dispatcher address into the tickets in those directories. A launcher
/// reads its ticket again each time it connects.
[[nodiscard]] std::string redirect_script(std::span<const std::string> directories,
                                          const std::string& dispatcher);

}  // namespace htcgrid::controller
