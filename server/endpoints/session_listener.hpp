// Moves the bytes between sockets and the sessions of a protocol that has its own port.
#pragma once

#include "gram_adapter/protocol/protocol.hpp"
#include "server/http/http.hpp"

namespace htcgrid::server {

/// It is given a session that has a request, on the loop's thread, and must not block. Once the request has
/// been answered or refused, on any thread, `done` must be called.
using SessionHandler =
    std::function<void(gram::ProtocolSession& session, const Peer& peer, const std::function<void()>& done)>;

/// Listens for as long as the result lives. Throws an Error of kind `conflict` if the port is taken.
[[nodiscard]] std::shared_ptr<void> listen_for_sessions(net::EventLoop& loop, const Address& address,
                                                        gram::SessionFactory make_session,
                                                        SessionHandler handle);

}  // namespace htcgrid::server
