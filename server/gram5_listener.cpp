#include "server/gram5_listener.hpp"

#include <netinet/tcp.h>

#include <boost/asio/write.hpp>

#include "gram_adapter/gram5/session.hpp"
#include "server/crowd.hpp"
#include "server/listener.hpp"
#include "server/tls_context.hpp"

namespace htcgrid::server {
namespace {

using namespace std::chrono_literals;

/// What the connections share, and keep alive.
struct Lobby {
    net::EventLoop& loop;
    Gram5Handler handle;
    std::shared_ptr<SSL_CTX> tls;
    Crowd crowd;
    log::Complaint complain{};
};

/// It is the client's turn and ours by turns, so there is never a read and a write at once.
class Gram5Connection : public std::enable_shared_from_this<Gram5Connection> {
public:
    Gram5Connection(std::shared_ptr<Lobby> lobby, TcpSocket socket, const IpAddress& address)
        : lobby_{std::move(lobby)},
          socket_{std::move(socket)},
          address_{address},
          session_{lobby_->tls.get()},
          patience_{lobby_->loop, [this] { close(); }} {}
    Gram5Connection(const Gram5Connection&) = delete;
    Gram5Connection& operator=(const Gram5Connection&) = delete;
    ~Gram5Connection() { lobby_->crowd.leave(id_); }

    void start() {
        id_ = lobby_->crowd.join(address_, [this] { close(); });
        patience_.set(handshake_patience);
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
                if (!error) self->is_parting_ ? self->read() : self->receive({self->input_.data(), size});
            });
    }

    void receive(std::string_view bytes) {
        const bool was_secured = session_.is_secured();
        try {
            if (const auto request = session_.receive(bytes)) return hand_over(*request);
        } catch (const Error& error) {
            if (!was_secured)
                lobby_->complain(fmt::format("refused {}: {}", to_string(address_), error.what()));
            is_parting_ = true;
        }
        if (!was_secured && session_.is_secured()) patience_.set(request_patience);
        write();
    }

    void hand_over(const gram5::Request& request) {
        patience_.cancel();
        lobby_->crowd.set_waiting(id_, false);
        // The worker gives up its hold on us, so that we are never destroyed on its thread.
        lobby_->handle(
            request, {.address = address_, .chain = session_.peer_chain()},
            [held = std::make_shared<std::shared_ptr<Gram5Connection>>(shared_from_this()),
             &loop = lobby_->loop](gram5::Reply reply) {
                loop.post([self = std::move(*held), reply = std::move(reply)] { self->answer(reply); });
            });
    }

    void answer(const gram5::Reply& reply) {
        patience_.set(request_patience);
        lobby_->crowd.set_waiting(id_, true);
        session_.answer(reply);
        write();
    }

    void write() {
        output_ = session_.take_output();
        asio::async_write(socket_, asio::buffer(output_),
                          [self = shared_from_this()](const error_code& error, std::size_t) {
                              if (!error) self->go_on();
                          });
    }

    /// Closing on bytes that are unread would reset the connection, and the client might lose our reply.
    void go_on() {
        is_parting_ = is_parting_ || session_.is_over();
        if (is_parting_) {
            error_code ignored;
            socket_.shutdown(asio::socket_base::shutdown_send, ignored);
            patience_.set(parting_patience);
        }
        read();
    }

    std::shared_ptr<Lobby> lobby_;
    TcpSocket socket_;
    IpAddress address_;
    gram5::Session session_;
    Crowd::Id id_ = 0;
    net::Timer patience_;
    std::array<char, 8 * kibibyte> input_{};
    std::string output_;
    bool is_parting_ = false;
};

}  // namespace

std::shared_ptr<void> listen_for_gram5(net::EventLoop& loop, const TlsPlace& place, Gram5Handler handle) {
    const auto lobby = std::make_shared<Lobby>(
        Lobby{loop, std::move(handle), grid_tls_context(place.credential), Crowd{most_strangers(8)}});
    return listen_on_port(loop, place.address, [lobby](TcpSocket socket, const IpAddress& from) {
        std::make_shared<Gram5Connection>(lobby, std::move(socket), from)->start();
    });
}

}  // namespace htcgrid::server
