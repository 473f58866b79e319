#pragma once

#include <sys/types.h>

#include <optional>

namespace htcgrid::server {

/// Stands for the owner of a socket that has been closed.
inline constexpr uid_t no_account = static_cast<uid_t>(-1);

/// Returns the account at the other end of a TCP connection on loopback, or nothing if the kernel cannot
/// tell.
[[nodiscard]] std::optional<uid_t> loopback_peer_uid(int socket);

}  // namespace htcgrid::server
