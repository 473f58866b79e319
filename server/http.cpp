#include "server/http.hpp"

#include <cstring>

#include "libhtcgrid/api/json.hpp"
#include "libhtcgrid/api/messages.hpp"
#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/system/host.hpp"
#include "server/conversation.hpp"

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

template <class Protocol>
class Listener {
public:
    using Welcome = std::function<void(SocketOf<Protocol>, const typename Protocol::endpoint&)>;

    Listener(net::EventLoop& loop, const Protocol::endpoint& endpoint, Welcome welcome)
        : acceptor_{loop.context(), endpoint},
          welcome_{std::move(welcome)},
          retry_{loop, [this] { accept(); }} {
        accept();
    }

private:
    void accept() {
        acceptor_.async_accept(peer_, [this](const error_code& error, SocketOf<Protocol> socket) {
            if (error == asio::error::operation_aborted) return;
            if (error) {
                complain_("cannot accept a client: " + error.message());
                retry_.set(std::chrono::milliseconds{100});
                return;
            }
            welcome_(std::move(socket), peer_);
            accept();
        });
    }

    asio::basic_socket_acceptor<Protocol, asio::io_context::executor_type> acceptor_;
    Protocol::endpoint peer_;
    Welcome welcome_;
    net::Timer retry_;
    log::Complaint complain_;
};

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

/// Any client certificate passes the handshake, and is judged afterwards: so a refusal can give its reason.
std::shared_ptr<asio::ssl::context> tls_context(const identity::Credential& own) {
    auto context = std::make_shared<asio::ssl::context>(asio::ssl::context::tls_server);
    SSL_CTX* const tls = context->native_handle();
    SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
    // A resumed session comes without the client's chain.
    SSL_CTX_set_options(tls, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_session_cache_mode(tls, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(tls, 0);
    SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, nullptr);
    SSL_CTX_set_cert_verify_callback(tls, [](X509_STORE_CTX*, void*) { return 1; }, nullptr);
    if (SSL_CTX_use_certificate(tls, own.chain.front().get()) != 1 ||
        SSL_CTX_use_PrivateKey(tls, own.key.get()) != 1)
        refuse("OpenSSL does not take the host certificate: its key or its signature is too weak");
    for (std::size_t i = 1; i < own.chain.size(); ++i) SSL_CTX_add1_chain_cert(tls, own.chain[i].get());
    return context;
}

std::shared_ptr<void> listen_at(const std::shared_ptr<Hall>& hall, const TlsPlace& place) {
    using asio::ip::tcp;
    const auto welcome = [hall, context = tls_context(place.credential)](SocketOf<tcp> socket,
                                                                         const tcp::endpoint& from) {
        error_code ignored;
        socket.set_option(tcp::no_delay{true}, ignored);
        const Peer peer{.address = parse_ip(from.address().to_string()).value_or(IpAddress{})};
        std::make_shared<Conversation<TlsStream>>(hall, TlsStream{std::move(socket), *context}, peer)
            ->start();
    };
    try {
        return std::make_shared<Listener<tcp>>(
            hall->loop, tcp::endpoint{asio::ip::make_address(place.address.host), place.address.port},
            welcome);
    } catch (const boost::system::system_error& error) {
        fail(error.code() == asio::error::address_in_use ? ErrorKind::conflict : ErrorKind::invalid,
             "cannot listen on {}: {}", to_string(place.address), error.code().message());
    }
}

}  // namespace

Response error_response(const Error& error) {
    return {.status = status_for(error.kind()),
            .body = api::to_json(api::Failure{error.kind(), error.what()})};
}

HttpServer::HttpServer(net::EventLoop& loop, const Place& place, HttpHandlers handlers) {
    // Strangers must leave descriptors for the launchers and the database.
    const std::int64_t descriptors = raise_descriptor_limit();
    const std::int64_t most = std::holds_alternative<TlsPlace>(place)
                                  ? std::min(limits::https_connections, descriptors / 4)
                                  : descriptors / 2;
    const auto hall =
        std::make_shared<Hall>(Hall{loop, std::move(handlers), Crowd{static_cast<std::size_t>(most)}});
    listener_ = std::visit([&](const auto& where) { return listen_at(hall, where); }, place);
}

}  // namespace htcgrid::server
