// Reads a request for one resource as people write it.
#pragma once

#include <string>
#include <string_view>

#include <htcgrid/task.hpp>

namespace htcgrid {

/// Sets one resource of the task from text such as "4", "2G" or "1h". Memory and time may be ranges such as
/// "2G..16G", whose second half becomes `max_memory` or `max_time`.
void read_resource(TaskSpec& task, const std::string& name, std::string_view text);

}  // namespace htcgrid
