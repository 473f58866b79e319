// Accepts connections. Few files include this: Asio is slow to compile.
#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

#include "launcher/wire/loop.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/network.hpp"
#include "libhtcgrid/config/log.hpp"

namespace htcgrid::server {

namespace asio = boost::asio;
using boost::system::error_code;

template <class Protocol>
using SocketOf = asio::basic_stream_socket<Protocol, asio::io_context::executor_type>;
using TcpSocket = SocketOf<asio::ip::tcp>;

inline constexpr std::chrono::seconds handshake_timeout{10};
inline constexpr std::chrono::minutes request_timeout{2};
inline constexpr std::chrono::seconds linger_timeout{2};

/// Returns the connection limit of one TCP port. It is at most 1/`divisor` of our descriptors, which leaves
/// some for the launchers and the database.
[[nodiscard]] inline std::size_t max_port_connections(int divisor) {
    return std::min<std::int64_t>(limits::https_connections, raise_descriptor_limit() / divisor);
}

template <class Protocol>
class Listener {
public:
    using AcceptHandler = std::function<void(SocketOf<Protocol>, const typename Protocol::endpoint&)>;

    Listener(net::EventLoop& loop, const Protocol::endpoint& endpoint, AcceptHandler on_accept)
        : acceptor_{loop.context(), endpoint},
          on_accept_{std::move(on_accept)},
          retry_{loop, [this] { accept(); }} {
        accept();
    }

private:
    void accept() {
        acceptor_.async_accept(peer_, [this](const error_code& error, SocketOf<Protocol> socket) {
            if (error == asio::error::operation_aborted) return;
            if (error) {
                warn_("cannot accept a client: " + error.message());
                retry_.set(std::chrono::milliseconds{100});
                return;
            }
            on_accept_(std::move(socket), peer_);
            accept();
        });
    }

    asio::basic_socket_acceptor<Protocol, asio::io_context::executor_type> acceptor_;
    Protocol::endpoint peer_;
    AcceptHandler on_accept_;
    net::Timer retry_;
    log::RateLimitedWarning warn_;
};

/// Throws an Error of kind `conflict` if the port is taken.
[[nodiscard]] inline std::shared_ptr<void> listen_on_port(
    net::EventLoop& loop, const Address& address,
    std::function<void(TcpSocket, const IpAddress&)> on_accept) {
    using asio::ip::tcp;
    const auto on_tcp_accept = [on_accept = std::move(on_accept)](TcpSocket socket,
                                                                  const tcp::endpoint& from) {
        error_code ignored;
        socket.set_option(tcp::no_delay{true}, ignored);
        on_accept(std::move(socket), parse_ip(from.address().to_string()).value_or(IpAddress{}));
    };
    try {
        return std::make_shared<Listener<tcp>>(
            loop, tcp::endpoint{asio::ip::make_address(address.host), address.port}, on_tcp_accept);
    } catch (const boost::system::system_error& error) {
        fail(error.code() == asio::error::address_in_use ? ErrorKind::conflict : ErrorKind::invalid,
             "cannot listen on {}: {}", to_string(address), error.code().message());
    }
}

}  // namespace htcgrid::server
