#include "server/http.hpp"

#include <cstring>

#include "libhtcgrid/api/json.hpp"
#include "libhtcgrid/api/messages.hpp"
#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/system/host.hpp"
#include "server/conversation.hpp"
#include "server/socket_owner.hpp"
#include "server/tls_context.hpp"

namespace htcgrid::server {
namespace {

unsigned status_for(ErrorKind kind) {
    switch (kind) {
        case ErrorKind::invalid: return 400;
        case ErrorKind::forbidden: return 403;
        case ErrorKind::not_found: return 404;
        case ErrorKind::conflict: return 409;
        case ErrorKind::too_large: return 413;
        case ErrorKind::unavailable: return 503;
        case ErrorKind::internal: break;
    }
    return 500;
}

std::shared_ptr<void> listen_at(const std::shared_ptr<Hall>& hall, const fs::path& path) {
    using Protocol = asio::local::stream_protocol;
    const auto welcome = [hall](LocalStream socket, const Protocol::endpoint&) {
        ucred peer{.uid = static_cast<uid_t>(-1)};
        socklen_t size = sizeof peer;
        ::getsockopt(socket.native_handle(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
        // In the crowd, each account counts as an address.
        IpAddress address;
        std::memcpy(address.bytes.data(), &peer.uid, sizeof peer.uid);
        std::make_shared<Conversation<LocalStream>>(hall, std::move(socket), Peer{peer.uid, address})
            ->start();
    };
    const DirectoryHandle directory{path.parent_path()};
    ::unlink(path.c_str());
    try {
        return std::make_shared<Listener<Protocol>>(
            hall->loop, (directory.short_path() / path.filename()).native(), welcome);
    } catch (const boost::system::system_error& error) {
        fail_on_file("listen on", path, error.code().value());
    }
}

std::shared_ptr<void> listen_at(const std::shared_ptr<Hall>& hall, const TlsPlace& place) {
    const std::shared_ptr<SSL_CTX> tls = grid_tls_context(place.credential);
    SSL_CTX_up_ref(tls.get());  // For Asio, which frees it too.
    const auto context = std::make_shared<asio::ssl::context>(tls.get());
    return listen_on_port(hall->loop, place.address,
                          [hall, context](TcpSocket socket, const IpAddress& from) {
                              std::make_shared<Conversation<TlsStream>>(
                                  hall, TlsStream{std::move(socket), *context}, Peer{.address = from})
                                  ->start();
                          });
}

std::shared_ptr<void> listen_at(const std::shared_ptr<Hall>& hall, const LoopbackPlace& place) {
    const auto welcome = [hall](TcpSocket socket, const IpAddress& from) {
        Peer peer{
            .address = from, .is_plain = true, .loopback_uid = loopback_peer_uid(socket.native_handle())};
        std::make_shared<Conversation<TcpSocket>>(hall, std::move(socket), std::move(peer))->start();
    };
    const auto listeners = std::make_shared<std::vector<std::shared_ptr<void>>>();
    listeners->push_back(listen_on_port(hall->loop, {"127.0.0.1", place.port}, welcome));
    // A browser tries ::1 first for a name under localhost, so no other account may have the port there.
    try {
        listeners->push_back(listen_on_port(hall->loop, {"::1", place.port}, welcome));
    } catch (const Error& error) {
        if (error.kind() == ErrorKind::conflict) throw;  // Otherwise this host has no IPv6.
    }
    return listeners;
}

std::size_t most_connections(const Place& place) {
    if (std::holds_alternative<fs::path>(place)) return raise_descriptor_limit() / 2;
    return most_strangers(std::holds_alternative<TlsPlace>(place) ? 4 : 16);
}

}  // namespace

Response error_response(const Error& error) {
    return {.status = status_for(error.kind()),
            .body = api::to_json(api::Failure{error.kind(), error.what()})};
}

HttpServer::HttpServer(net::EventLoop& loop, const Place& place, HttpHandlers handlers) {
    const auto hall = std::make_shared<Hall>(Hall{loop, std::move(handlers), Crowd{most_connections(place)}});
    listener_ = std::visit([&](const auto& where) { return listen_at(hall, where); }, place);
}

}  // namespace htcgrid::server
