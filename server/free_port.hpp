#pragma once

#include <cstdint>
#include <functional>
#include <optional>

namespace htcgrid::server {

/// Calls `listen` with that port, and while it throws an Error of kind `conflict` with others. Returns the
/// one that it took. The others are from below the range of outgoing connections, one of which might
/// otherwise take the port during a restart.
std::uint16_t on_a_free_port(std::optional<std::uint16_t> first,
                             const std::function<void(std::uint16_t)>& listen);

}  // namespace htcgrid::server
