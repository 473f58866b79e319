#include "server/endpoints/gram5_listener.hpp"

#include <netinet/tcp.h>

#include <boost/asio/write.hpp>

#include "gram_adapter/gram5/session.hpp"
#include "server/http/connection_limiter.hpp"
#include "server/http/listener.hpp"
#include "server/http/tls_context.hpp"

namespace htcgrid::server {
namespace {

using namespace std::chrono_literals;

/// The state that the connections share, and keep alive.
struct Gram5ListenerState {
    net::EventLoop& loop;
    Gram5Handler handle;
    std::shared_ptr<SSL_CTX> tls;
    ConnectionLimiter limiter;
    log::RateLimitedWarning warn{};
};

/// The client and the server take turns, so there is never a read and a write at once.
class Gram5Connection : public std::enable_shared_from_this<Gram5Connection> {
public:
    Gram5Connection(std::shared_ptr<Gram5ListenerState> state, TcpSocket socket, const IpAddress& address)
        : state_{std::move(state)},
          socket_{std::move(socket)},
          address_{address},
          session_{state_->tls.get()},
          timeout_{state_->loop, [this] { close(); }} {}
    Gram5Connection(const Gram5Connection&) = delete;
    Gram5Connection& operator=(const Gram5Connection&) = delete;
    ~Gram5Connection() { state_->limiter.remove(id_); }

    void start() {
        id_ = state_->limiter.add(address_, [this] { close(); });
        timeout_.set(handshake_timeout);
        read();
    }

private:
    void close() {
        error_code ignored;
        socket_.close(ignored);
    }

    void read() {
        // The client writes small segments back to back, and would wait 40 ms for each acknowledgement.
        const int on = 1;
        ::setsockopt(socket_.native_handle(), IPPROTO_TCP, TCP_QUICKACK, &on, sizeof on);
        socket_.async_read_some(
            asio::buffer(input_), [self = shared_from_this()](const error_code& error, std::size_t size) {
                if (!error) self->is_closing_ ? self->read() : self->receive({self->input_.data(), size});
            });
    }

    void receive(std::string_view bytes) {
        const bool was_secured = session_.is_secured();
        try {
            if (const auto request = session_.receive(bytes)) return dispatch(*request);
        } catch (const Error& error) {
            if (!was_secured) state_->warn(fmt::format("refused {}: {}", to_string(address_), error.what()));
            is_closing_ = true;
        }
        if (!was_secured && session_.is_secured()) timeout_.set(request_timeout);
        write();
    }

    void dispatch(const gram5::Request& request) {
        timeout_.cancel();
        state_->limiter.set_waiting(id_, false);
        // The worker gives up its reference, so that the connection is never destroyed on its thread.
        state_->handle(
            request, {.address = address_, .chain = session_.peer_chain()},
            [held = std::make_shared<std::shared_ptr<Gram5Connection>>(shared_from_this()),
             &loop = state_->loop](gram5::Reply reply) {
                loop.post([self = std::move(*held), reply = std::move(reply)] { self->answer(reply); });
            });
    }

    void answer(const gram5::Reply& reply) {
        timeout_.set(request_timeout);
        state_->limiter.set_waiting(id_, true);
        session_.answer(reply);
        write();
    }

    void write() {
        output_ = session_.take_output();
        asio::async_write(socket_, asio::buffer(output_),
                          [self = shared_from_this()](const error_code& error, std::size_t) {
                              if (!error) self->after_write();
                          });
    }

    /// Closing on bytes that are unread would reset the connection, and the client might lose our reply.
    void after_write() {
        is_closing_ = is_closing_ || session_.is_over();
        if (is_closing_) {
            error_code ignored;
            socket_.shutdown(asio::socket_base::shutdown_send, ignored);
            timeout_.set(linger_timeout);
        }
        read();
    }

    std::shared_ptr<Gram5ListenerState> state_;
    TcpSocket socket_;
    IpAddress address_;
    gram5::Session session_;
    ConnectionLimiter::Id id_ = 0;
    net::Timer timeout_;
    std::array<char, 8 * kibibyte> input_{};
    std::string output_;
    bool is_closing_ = false;
};

}  // namespace

std::shared_ptr<void> listen_for_gram5(net::EventLoop& loop, const TlsEndpoint& endpoint,
                                       Gram5Handler handle) {
    const auto state = std::make_shared<Gram5ListenerState>(
        Gram5ListenerState{loop, std::move(handle), grid_tls_context(endpoint.credential),
                           ConnectionLimiter{max_port_connections(8)}});
    return listen_on_port(loop, endpoint.address, [state](TcpSocket socket, const IpAddress& from) {
        std::make_shared<Gram5Connection>(state, std::move(socket), from)->start();
    });
}

}  // namespace htcgrid::server
