#pragma once

#include "workflow/farm/farm_files.hpp"

namespace htcgrid::workflow {

/// After a run with failures, release 0.1.0 moved the output to OUTPUT.earlier, and copied it back while it
/// filled the gaps. If it was stopped meanwhile, this copies the rest, and lists the gaps that are left as
/// failures.
void convert_old_state(FarmFiles& files);

}  // namespace htcgrid::workflow
