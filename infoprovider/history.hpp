#pragma once

#include <span>

#include "libhtcgrid/model/history.hpp"

namespace htcgrid::info {

/// The samples follow each other, and the last ends now. Gives the time `within` that, in even steps which
/// stay where they are as time passes. A sample is shared among the steps that it overlaps.
[[nodiscard]] History in_steps(std::span<const LoadSample> samples, Duration within);

}  // namespace htcgrid::info
