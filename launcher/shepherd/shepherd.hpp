// A shepherd is a small process that runs one task at a time for a launcher.
//
// It adopts its task's orphans, so "the task" is exactly its descendants, whatever they do with setsid
// or double forks, and with no need for control groups. If the launcher dies it kills them and exits.
#pragma once

#include <string_view>

namespace htcgrid::node {

/// The launcher's executable is a shepherd when this is its name or last argument, with its socket as
/// descriptor 3.
inline constexpr std::string_view shepherd_name = "htcgrid-shepherd";

int run_shepherd();

}  // namespace htcgrid::node
