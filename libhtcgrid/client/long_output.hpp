// Reads the part of a captured stream that was too long for the store, and says what is missing from it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "libhtcgrid/client/gateway.hpp"

namespace htcgrid::api {

/// Passes as much of the long output as can be read to `write`. If any is missing, returns a sentence that
/// says so.
[[nodiscard]] std::optional<std::string> read_overflow(Gateway& gateway, JobId job, const TaskOutput& task,
                                                       const Overflow& overflow,
                                                       const std::function<void(std::string_view)>& write);

/// Appends each overflow to its stream, and leaves in `task.overflow` only what is missing. Returns a
/// sentence for each stream that is incomplete.
[[nodiscard]] std::vector<std::string> append_overflows(Gateway& gateway, JobId job, TaskOutput& task);

}  // namespace htcgrid::api
