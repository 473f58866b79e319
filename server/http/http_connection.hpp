// One HTTP connection. Only http.cpp includes this: Beast with TLS is slow to compile.
#pragma once

#include <sys/socket.h>

#include <optional>

#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <boost/beast/ssl/ssl_stream.hpp>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/config/log.hpp"
#include "server/http/browser_security.hpp"
#include "server/http/connection_limiter.hpp"
#include "server/http/http.hpp"
#include "server/http/listener.hpp"

namespace htcgrid::server {

namespace http = boost::beast::http;

using LocalStream = SocketOf<asio::local::stream_protocol>;
using TlsStream = boost::beast::ssl_stream<TcpSocket>;

/// Beast's own body makes room for the whole of its stated length at once, which an upload must not have.
struct GrowingBody : http::string_body {
    struct reader : http::string_body::reader {  // NOLINT(readability-identifier-naming): Beast's name
        using http::string_body::reader::reader;
        static void init(const boost::optional<std::uint64_t>& /*length*/, error_code& error) { error = {}; }
    };
};

/// The state that a listener's connections share, and keep alive.
struct ListenerState {
    net::EventLoop& loop;
    HttpHandlers handlers;
    ConnectionLimiter limiter;
    log::RateLimitedWarning warn{};
    auth::Key owner_key{};  ///< If it is set, a client over TLS must have it.
};

template <class Stream>
class HttpConnection : public std::enable_shared_from_this<HttpConnection<Stream>> {
public:
    HttpConnection(std::shared_ptr<ListenerState> state, Stream stream, Peer peer)
        : state_{std::move(state)},
          stream_{std::move(stream)},
          peer_{std::make_shared<Peer>(std::move(peer))},
          timeout_{state_->loop, [this] { close(); }} {}
    HttpConnection(const HttpConnection&) = delete;
    HttpConnection& operator=(const HttpConnection&) = delete;
    ~HttpConnection() { state_->limiter.remove(id_); }

    void start() {
        id_ = state_->limiter.add(peer_->address, [this] { close(); });
        if constexpr (std::same_as<Stream, TlsStream>) {
            await_client(handshake_timeout);
            stream_.async_handshake(asio::ssl::stream_base::server, then(&HttpConnection::on_handshake));
        } else {
            read_head();
        }
    }

private:
    using Timeout = net::Timer::Clock::duration;

    auto then(void (HttpConnection::*next)(const error_code&)) {
        return [self = this->shared_from_this(), next](const error_code& error, auto...) {
            (*self.*next)(error);
        };
    }

    /// Returns a callback that any thread may call, and that continues with `next` on the loop's thread.
    template <class Answer>
    auto then_on_loop(void (HttpConnection::*next)(Answer)) {
        timeout_.cancel();
        state_->limiter.set_waiting(id_, false);
        // The worker gives up its reference, so that the connection is never destroyed on its thread.
        return [held = std::make_shared<std::shared_ptr<HttpConnection>>(this->shared_from_this()),
                &loop = state_->loop, next](Answer answer) {
            loop.post([self = std::move(*held), next, answer = std::move(answer)]() mutable {
                (*self.*next)(std::move(answer));
            });
        };
    }

    void await_client(Timeout timeout) {
        timeout_.set(timeout);
        state_->limiter.set_waiting(id_, true);
    }

    auto& socket() { return boost::beast::get_lowest_layer(stream_); }

    void close() {
        error_code ignored;
        socket().close(ignored);
    }

    void on_handshake(const error_code& error) {
        if constexpr (std::same_as<Stream, TlsStream>) {
            if (error.category() == asio::error::get_ssl_category())
                state_->warn(
                    fmt::format("refused {}: TLS failed: {}", to_string(peer_->address), error.message()));
            if (error) return;
            peer_->chain = auth::peer_chain(stream_.native_handle());
            if (state_->owner_key) {
                if (peer_->chain.empty() || !auth::is_for_key(peer_->chain.front(), state_->owner_key))
                    return state_->warn(fmt::format("refused {}: it does not have the home's key",
                                                    to_string(peer_->address)));
                peer_->uid = ::geteuid();
            }
            read_head();
        }
    }

    void read_head() {
        parser_ = std::make_unique<http::request_parser<GrowingBody>>();
        parser_->body_limit(std::numeric_limits<std::uint64_t>::max());
        await_client(request_timeout);
        http::async_read_header(stream_, buffer_, *parser_, then(&HttpConnection::on_head));
    }

    [[nodiscard]] Request head() const {
        const auto& message = parser_->get();
        const auto origin = message.find(http::field::origin);
        Request request{
            .method = std::string{message.method_string()},
            .target = std::string{message.target()},
            .host = std::string{message[http::field::host]},
            .authorization = std::string{message[http::field::authorization]},
            .origin = origin == message.end() ? std::nullopt : std::optional<std::string>{origin->value()},
            .peer = peer_};
        // ARC's clients send a whole URL, as they would to a proxy server.
        if (constexpr std::string_view scheme = "https://"; request.target.starts_with(scheme)) {
            const std::size_t path = std::min(request.target.find('/', scheme.size()), request.target.size());
            request.host = request.target.substr(scheme.size(), path - scheme.size());
            request.target.erase(0, path);
        }
        if (!peer_->is_remote()) return request;
        for (const auto& field : message) {
            std::string& value = request.headers[lower_case(field.name_string())];
            value += (value.empty() ? "" : ",") + std::string{field.value()};
        }
        return request;
    }

    void on_head(const error_code& error) {
        if (error) return on_bad_request(error);
        const bool is_small =
            !parser_->chunked() && parser_->content_length().value_or(0) <= limits::anonymous_request_bytes;
        if (is_small) return on_body_permit({.limit = limits::anonymous_request_bytes});
        state_->handlers.admit(head(), then_on_loop(&HttpConnection::on_body_permit));
    }

    void on_body_permit(BodyPermit permit) {
        constexpr std::uint64_t slowest_bytes_a_second = 100'000;
        const std::uint64_t size = parser_->content_length().value_or(0);
        refusal_ = std::move(permit.refusal);
        if (std::cmp_greater(size, permit.limit)) return write(std::move(refusal_));
        if (parser_->is_done()) return on_body({});
        receiver_ = std::move(permit.receiver);
        if (!receiver_) parser_->get().body().reserve(size);
        parser_->body_limit(permit.limit);
        parser_->eager(true);
        await_client(request_timeout + std::chrono::seconds{receiver_ ? 0 : size / slowest_bytes_a_second});
        if (!boost::beast::iequals(parser_->get()[http::field::expect], "100-continue")) return read_body({});
        constexpr std::string_view continue_reply = "HTTP/1.1 100 Continue\r\n\r\n";
        asio::async_write(stream_, asio::buffer(continue_reply), then(&HttpConnection::read_body));
    }

    void read_body(const error_code& error) {
        // Beast reads only as much as the buffer has room for, which is at first 512 bytes.
        buffer_.reserve(std::min<std::uint64_t>(parser_->content_length().value_or(max_unparsed_bytes),
                                                max_unparsed_bytes));
        if (!error) http::async_read_some(stream_, buffer_, *parser_, then(&HttpConnection::on_body));
    }

    void on_piece_received(std::optional<Response> response) {
        if (response) return write(std::move(*response));
        await_client(request_timeout);
        read_body({});
    }

    void on_body(const error_code& error) {
        if (error == http::error::body_limit) return write(std::move(refusal_));
        if (error) return on_bad_request(error);
        std::string& body = parser_->get().body();
        const bool has_piece = receiver_ && (parser_->is_done() || std::ssize(body) >= upload_piece_bytes);
        if (has_piece)
            return receiver_(std::exchange(body, {}), parser_->is_done(),
                             then_on_loop(&HttpConnection::on_piece_received));
        if (!parser_->is_done()) return read_body({});
        Request request = head();
        request.body = std::move(body);
        state_->handlers.handle(std::move(request), then_on_loop(&HttpConnection::write));
    }

    void on_bad_request(const error_code& error) {
        const bool is_about_http = error.category() == make_error_code(http::error::bad_method).category();
        if (is_about_http && error != http::error::end_of_stream)
            write(error_response({ErrorKind::invalid, "the request is not HTTP: " + error.message()}));
    }

    void write(Response response) {
        response_ = {static_cast<http::status>(response.status), 11, std::move(response.body)};
        response_.set(http::field::content_type, response.content_type);
        if (!peer_->uid) {
            for (const auto& [name, value] : headers_for_browsers()) response_.set(name, value);
        }
        for (const auto& [name, value] : response.headers) response_.set(name, value);
        response_.keep_alive(parser_->is_done() && parser_->keep_alive());
        response_.content_length(response.rest ? response.rest->end : response_.body().size());
        receiver_ = {};
        rest_ = std::move(response.rest);
        if (parser_->get().method() == http::verb::head) {
            response_.body().clear();
            rest_.reset();
        }
        await_client(request_timeout);
        http::async_write(stream_, response_, then(&HttpConnection::on_written));
    }

    void write_piece(std::string piece) {
        if (piece.empty() || !rest_) return close();
        rest_->offset += std::ssize(piece);
        response_.body() = std::move(piece);
        await_client(request_timeout);
        asio::async_write(stream_, asio::buffer(std::string_view{response_.body()}),
                          then(&HttpConnection::on_written));
    }

    void on_written(const error_code& error) {
        if (!error && rest_ && rest_->offset < rest_->end)
            return rest_->read(rest_->offset, then_on_loop(&HttpConnection::write_piece));
        rest_.reset();
        const bool keeps_alive = response_.keep_alive();
        response_ = {};
        if (error) return;
        if (keeps_alive) return read_head();
        await_client(linger_timeout);
        if constexpr (std::same_as<Stream, TlsStream>) {
            stream_.async_shutdown(then(&HttpConnection::half_close));
        } else {
            half_close({});
        }
    }

    /// Closing on bytes that are unread would reset the connection, and the client might lose our reply.
    void half_close(const error_code& /*error*/) {
        error_code ignored;
        socket().shutdown(asio::socket_base::shutdown_send, ignored);
        drain({});
    }

    void drain(const error_code& error) {
        buffer_.clear();
        if (!error) socket().async_read_some(buffer_.prepare(4096), then(&HttpConnection::drain));
    }

    static constexpr std::size_t max_unparsed_bytes = 128 * kibibyte;
    static constexpr std::int64_t upload_piece_bytes = 256 * kibibyte;

    std::shared_ptr<ListenerState> state_;
    Stream stream_;
    std::shared_ptr<Peer> peer_;
    ConnectionLimiter::Id id_ = 0;
    net::Timer timeout_;
    boost::beast::flat_buffer buffer_{max_unparsed_bytes};
    std::unique_ptr<http::request_parser<GrowingBody>> parser_;
    Response refusal_;
    BodyReceiver receiver_;
    std::optional<StreamedBody> rest_;
    http::response<http::string_body> response_;
};

}  // namespace htcgrid::server
