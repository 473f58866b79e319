// Moves a task's files between its scratch directory and the launcher, which exchanges them with the store.
#pragma once

#include <optional>
#include <span>

#include <htcgrid/task.hpp>

#include "libhtcgrid/base/temporary_directory.hpp"
#include "schemas/attempt_key.hpp"

namespace htcgrid::node {

/// Copies the inputs from the node's cache, which lies under `scratch`.
void place_inputs(const TemporaryDirectory& directory, const fs::path& scratch,
                  std::span<const InputFile> inputs);

/// Moves the outputs to where they are sent from, and lists them in `result`. A directory stands for all the
/// files in it. Returns the error of the first output that cannot be collected.
[[nodiscard]] std::optional<std::string> collect_outputs(const TemporaryDirectory& directory,
                                                         const fs::path& scratch,
                                                         std::span<const std::string> outputs,
                                                         wire::Result& result);

}  // namespace htcgrid::node
