// From a coupled job and its layout to the plan that the gateway takes. No I/O.
#pragma once

#include "schemas/workflow.pb.h"
#include "workflow/coupled/placement.hpp"

namespace htcgrid::workflow {

/// A task and a lane for each component. Their luggage still lacks the inputs.
[[nodiscard]] wire::Plan plan_coupled(const CoupledJob& job, std::span<const Berth> berths);

}  // namespace htcgrid::workflow
