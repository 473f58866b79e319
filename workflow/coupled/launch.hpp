// From a coupled job and its layout to the plan that the gateway takes. No I/O.
#pragma once

#include "schemas/workflow.pb.h"
#include "workflow/coupled/placement.hpp"

namespace htcgrid::workflow {

/// What starts it there, but for its arguments. The options are shell, for the site's mpiexec.
[[nodiscard]] std::vector<std::string> command_of(const Component& component, const Berth& berth,
                                                  std::string_view mpi_options = "");

/// A task and a lane for each component. Their luggage still lacks the inputs.
[[nodiscard]] wire::Plan plan_coupled(const CoupledJob& job, std::span<const Berth> berths);

}  // namespace htcgrid::workflow
