// Compiles a coupled job and its placements into the message that the gateway takes. No I/O.
#pragma once

#include "schemas/workflow.pb.h"
#include "workflow/coupled/placement.hpp"

namespace htcgrid::workflow {

/// Returns the command that starts the component there, without its arguments. `mpi_options` is shell text
/// for the site's mpiexec.
[[nodiscard]] std::vector<std::string> command_of(const Component& component,
                                                  const ComponentPlacement& placement,
                                                  std::string_view mpi_options = "");

/// Makes a task and a task group for each component. The caller must add their input files.
[[nodiscard]] wire::Plan compile_coupled_job(const CoupledJob& job,
                                             std::span<const ComponentPlacement> placements);

}  // namespace htcgrid::workflow
