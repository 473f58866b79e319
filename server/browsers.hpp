// What keeps other web pages away from a port that a browser can reach.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "server/http.hpp"

namespace htcgrid::server {

/// If a page of another origin has made the request, or one whose name merely leads to our loopback.
[[nodiscard]] std::optional<Error> objection_to_origin(const Request& request);

/// For every reply on a port.
[[nodiscard]] std::vector<std::pair<const char*, std::string>> headers_for_browsers();

}  // namespace htcgrid::server
