// Compiles a coupled job and its placements into tasks. No I/O.
#pragma once

#include "workflow/coupled/placement.hpp"

namespace htcgrid::workflow {

/// Returns the command that starts the component there, without its arguments. `mpi_options` is shell text
/// for the site's mpiexec.
[[nodiscard]] std::vector<std::string> command_of(const Component& component,
                                                  const ComponentPlacement& placement,
                                                  std::string_view mpi_options = "");

/// Makes the job a gang with a task for each component. The tasks have no inputs yet.
void add_components(JobDescription& job, const CoupledJob& coupled,
                    std::span<const ComponentPlacement> placements);

}  // namespace htcgrid::workflow
