#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>

namespace htcgrid::workflow {

using NumericValue = std::variant<bool, std::int64_t, double>;

/// Evaluates a ClassAd expression that holds only numbers, true, false and operators. Returns nothing for any
/// other text, and if the result is too large or a divisor is zero.
[[nodiscard]] std::optional<NumericValue> evaluate_arithmetic(std::string_view expression);

/// Like `evaluate_arithmetic`, for a caller that does not mind the result's type. True is 1.
[[nodiscard]] std::optional<double> calculate(std::string_view expression);

[[nodiscard]] double as_real(const NumericValue& value);

}  // namespace htcgrid::workflow
