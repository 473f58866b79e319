#include "server/http/http.hpp"

#include <cstring>

#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/http_status.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/json/messages.hpp"
#include "server/http/http_connection.hpp"
#include "server/http/socket_owner.hpp"
#include "server/http/tls_context.hpp"

namespace htcgrid::server {
namespace {

std::shared_ptr<void> listen_at(const std::shared_ptr<ListenerState>& state, const fs::path& path) {
    using Protocol = asio::local::stream_protocol;
    const auto on_accept = [state](LocalStream socket, const Protocol::endpoint&) {
        ucred peer{.uid = static_cast<uid_t>(-1)};
        socklen_t size = sizeof peer;
        ::getsockopt(socket.native_handle(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
        // For the connection limit, each account counts as an address.
        IpAddress address;
        std::memcpy(address.bytes.data(), &peer.uid, sizeof peer.uid);
        std::make_shared<HttpConnection<LocalStream>>(state, std::move(socket), Peer{peer.uid, address})
            ->start();
    };
    const DirectoryHandle directory{path.parent_path()};
    ::unlink(path.c_str());
    try {
        return std::make_shared<Listener<Protocol>>(
            state->loop, (directory.short_path() / path.filename()).native(), on_accept);
    } catch (const boost::system::system_error& error) {
        fail_on_file("listen on", path, error.code().value());
    }
}

std::shared_ptr<void> listen_at(const std::shared_ptr<ListenerState>& state, const TlsEndpoint& endpoint) {
    const std::shared_ptr<SSL_CTX> tls = grid_tls_context(endpoint.credential);
    if (endpoint.is_for_owner) state->owner_key = endpoint.credential.key;
    SSL_CTX_up_ref(tls.get());  // Asio frees it too.
    const auto context = std::make_shared<asio::ssl::context>(tls.get());
    return listen_on_port(state->loop, endpoint.address,
                          [state, context](TcpSocket socket, const IpAddress& from) {
                              std::make_shared<HttpConnection<TlsStream>>(
                                  state, TlsStream{std::move(socket), *context}, Peer{.address = from})
                                  ->start();
                          });
}

std::shared_ptr<void> listen_at(const std::shared_ptr<ListenerState>& state,
                                const LoopbackEndpoint& endpoint) {
    const auto on_accept = [state](TcpSocket socket, const IpAddress& from) {
        Peer peer{
            .address = from, .is_plain = true, .loopback_uid = loopback_peer_uid(socket.native_handle())};
        std::make_shared<HttpConnection<TcpSocket>>(state, std::move(socket), std::move(peer))->start();
    };
    const auto listeners = std::make_shared<std::vector<std::shared_ptr<void>>>();
    listeners->push_back(listen_on_port(state->loop, {"127.0.0.1", endpoint.port}, on_accept));
    // A browser tries ::1 first for a name under localhost, so no other account may have the port there.
    try {
        listeners->push_back(listen_on_port(state->loop, {"::1", endpoint.port}, on_accept));
    } catch (const Error& error) {
        if (error.kind() == ErrorKind::conflict) throw;  // Otherwise this host has no IPv6.
    }
    return listeners;
}

std::shared_ptr<void> listen_at(const std::shared_ptr<ListenerState>& state,
                                const MonitoringEndpoint& endpoint) {
    return listen_on_port(state->loop, endpoint.address, [state](TcpSocket socket, const IpAddress& from) {
        Peer peer{.address = from, .is_plain = true, .is_monitor = true};
        std::make_shared<HttpConnection<TcpSocket>>(state, std::move(socket), std::move(peer))->start();
    });
}

std::size_t max_connections(const ListenEndpoint& endpoint) {
    if (std::holds_alternative<fs::path>(endpoint)) return raise_descriptor_limit() / 2;
    return max_port_connections(std::holds_alternative<TlsEndpoint>(endpoint) ? 4 : 16);
}

}  // namespace

Response error_response(const Error& error) {
    return {.status = http_status_of(error.kind()), .body = api::to_json(api::Failure::of(error))};
}

std::shared_ptr<void> listen_for_http(net::EventLoop& loop, const ListenEndpoint& endpoint,
                                      HttpHandlers handlers) {
    const auto state = std::make_shared<ListenerState>(
        ListenerState{loop, std::move(handlers), ConnectionLimiter{max_connections(endpoint)}});
    return std::visit([&](const auto& where) { return listen_at(state, where); }, endpoint);
}

}  // namespace htcgrid::server
