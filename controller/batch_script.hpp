// The files of a batch job. No I/O.
//
// job.sh runs once, works out the time left, and starts node.sh on each node. That runs the site's set-up and
// becomes the launcher. No name, project or path is put into either but in quotation marks.
#pragma once

#include <string>

#include "controller/drivers/driver.hpp"

namespace htcgrid::controller {

inline constexpr const char* node_file = "node.sh";
inline constexpr const char* ticket_file = "ticket";

[[nodiscard]] std::string job_script(const BatchRequest& request);
[[nodiscard]] std::string node_script(const BatchRequest& request);

/// Shell that makes the private directory with those two and the ticket. It holds the secret, so it is for a
/// shell's standard input.
[[nodiscard]] std::string installer(const BatchRequest& request, const std::string& ticket);

/// Shell that puts another address into those partitions' tickets. A launcher reads its own each time it
/// dials.
[[nodiscard]] std::string redirector(std::span<const std::string> directories, const std::string& dispatcher);

}  // namespace htcgrid::controller
