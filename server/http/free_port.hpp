#pragma once

#include <cstdint>
#include <functional>
#include <optional>

namespace htcgrid::server {

/// Calls `listen` with the port `first`, and then with random ports while it throws an Error of kind
/// `conflict`. Returns the port that worked. The random ports lie below the range of outgoing connections,
/// one of which might otherwise take the port during a restart.
std::uint16_t on_a_free_port(std::optional<std::uint16_t> first,
                             const std::function<void(std::uint16_t)>& listen);

}  // namespace htcgrid::server
