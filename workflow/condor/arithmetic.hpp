#pragma once

#include <optional>
#include <string_view>

namespace htcgrid::workflow {

/// Evaluates a ClassAd expression that holds only numbers, true, false and operators. True is 1.
[[nodiscard]] std::optional<double> calculate(std::string_view expression);

}  // namespace htcgrid::workflow
