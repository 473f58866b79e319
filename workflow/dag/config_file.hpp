// Checks the file of DAGMan's settings that a CONFIG command names.
#pragma once

#include "workflow/source.hpp"

namespace htcgrid::workflow {

/// Refuses a setting that would change the workflow's result. `name` is the file's name, for messages.
void check_dagman_settings(std::string_view text, const std::string& name);

}  // namespace htcgrid::workflow
