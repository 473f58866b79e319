#pragma once

#include <string_view>
#include <vector>

namespace htcgrid::api {

/// Parsed JSON takes many times the room of its text, so this counts a request's values first, and throws if
/// they are too many, or if a field is repeated. With `has_tasks` it returns the elements of the top-level
/// list "tasks". They have a limit of their own, since they are parsed one at a time.
[[nodiscard]] std::vector<std::string_view> check_shape(std::string_view text, bool has_tasks);

}  // namespace htcgrid::api
