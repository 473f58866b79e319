#pragma once

#include <span>

#include "infoprovider/load_samples.hpp"

namespace htcgrid::info {

/// Averages consecutive samples, of which the last ends now, over the period `within` before now. The steps
/// are of equal length, and their boundaries stay fixed as time passes. A sample is divided among the steps
/// that it overlaps.
[[nodiscard]] History resample_history(std::span<const LoadSample> samples, Duration within);

}  // namespace htcgrid::info
