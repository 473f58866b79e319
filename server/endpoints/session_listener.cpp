#include "server/endpoints/session_listener.hpp"

#include <netinet/tcp.h>

#include <boost/asio/write.hpp>

#include "server/http/connection_limiter.hpp"
#include "server/http/listener.hpp"

namespace htcgrid::server {
namespace {

using namespace std::chrono_literals;

/// The state that the connections share, and keep alive.
struct SessionListenerState {
    net::EventLoop& loop;
    SessionHandler handle;
    gram::SessionFactory make_session;
    ConnectionLimiter limiter;
    log::RateLimitedWarning warn{};
};

/// The client and the server take turns, so there is never a read and a write at once.
class SessionConnection : public std::enable_shared_from_this<SessionConnection> {
public:
    SessionConnection(std::shared_ptr<SessionListenerState> state, TcpSocket socket, const IpAddress& address)
        : state_{std::move(state)},
          socket_{std::move(socket)},
          address_{address},
          session_{state_->make_session()},
          timeout_{state_->loop, [this] { close(); }} {}
    SessionConnection(const SessionConnection&) = delete;
    SessionConnection& operator=(const SessionConnection&) = delete;
    ~SessionConnection() { state_->limiter.remove(id_); }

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
        const bool was_secured = session_->is_secured();
        try {
            if (session_->receive(bytes)) return dispatch();
        } catch (const Error& error) {
            if (!was_secured) state_->warn(fmt::format("refused {}: {}", to_string(address_), error.what()));
            is_closing_ = true;
        }
        if (!was_secured && session_->is_secured()) timeout_.set(request_timeout);
        write();
    }

    void dispatch() {
        timeout_.cancel();
        state_->limiter.set_waiting(id_, false);
        // The worker gives up its reference, so that the connection is never destroyed on its thread.
        const auto held = std::make_shared<std::shared_ptr<SessionConnection>>(shared_from_this());
        state_->handle(
            *session_, {.address = address_, .chain = session_->peer_chain()},
            [held, &loop = state_->loop] { loop.post([self = std::move(*held)] { self->send_answer(); }); });
    }

    void send_answer() {
        timeout_.set(request_timeout);
        state_->limiter.set_waiting(id_, true);
        write();
    }

    void write() {
        output_ = session_->take_output();
        asio::async_write(socket_, asio::buffer(output_),
                          [self = shared_from_this()](const error_code& error, std::size_t) {
                              if (!error) self->after_write();
                          });
    }

    /// Closing on bytes that are unread would reset the connection, and the client might lose our reply.
    void after_write() {
        is_closing_ = is_closing_ || session_->is_over();
        if (is_closing_) {
            error_code ignored;
            socket_.shutdown(asio::socket_base::shutdown_send, ignored);
            timeout_.set(linger_timeout);
        }
        read();
    }

    std::shared_ptr<SessionListenerState> state_;
    TcpSocket socket_;
    IpAddress address_;
    std::unique_ptr<gram::ProtocolSession> session_;
    ConnectionLimiter::Id id_ = 0;
    net::Timer timeout_;
    std::array<char, 8 * kibibyte> input_{};
    std::string output_;
    bool is_closing_ = false;
};

}  // namespace

std::shared_ptr<void> listen_for_sessions(net::EventLoop& loop, const Address& address,
                                          gram::SessionFactory make_session, SessionHandler handle) {
    const auto state = std::make_shared<SessionListenerState>(SessionListenerState{
        loop, std::move(handle), std::move(make_session), ConnectionLimiter{max_port_connections(8)}});
    return listen_on_port(loop, address, [state](TcpSocket socket, const IpAddress& from) {
        std::make_shared<SessionConnection>(state, std::move(socket), from)->start();
    });
}

}  // namespace htcgrid::server
