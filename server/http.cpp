#include "server/http.hpp"

#include <sys/socket.h>

#include <optional>

#include <boost/asio/io_context.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>

#include "libhtcgrid/api/json.hpp"
#include "libhtcgrid/api/messages.hpp"
#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/units.hpp"
#include "libhtcgrid/system/files.hpp"

namespace htcgrid::server {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;
using Protocol = asio::local::stream_protocol;
using Executor = asio::io_context::executor_type;
using Socket = asio::basic_stream_socket<Protocol, Executor>;

/// How long a connection may take to bring its next request whole.
constexpr std::chrono::minutes request_patience{2};

uid_t peer_of(Socket& socket) {
    ucred peer{.uid = static_cast<uid_t>(-1)};
    socklen_t size = sizeof peer;
    ::getsockopt(socket.native_handle(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return peer.uid;
}

class Conversation : public std::enable_shared_from_this<Conversation> {
public:
    Conversation(net::EventLoop& loop, Socket socket, const HttpServer::Handler& handler)
        : loop_{loop}, socket_{std::move(socket)}, handler_{handler}, patience_{loop, [this] { close(); }} {}

    void read() {
        auto& parser = parser_.emplace();
        parser.body_limit(limits::request_bytes);
        patience_.set(request_patience);
        http::async_read(
            socket_, buffer_, parser,
            [self = shared_from_this()](const error_code& error, std::size_t) { self->on_read(error); });
    }

private:
    void close() {
        error_code ignored;
        socket_.close(ignored);
    }

    void on_read(const error_code& error) {
        patience_.cancel();
        if (error == http::error::body_limit) {
            const std::string limit = format_size(limits::request_bytes);
            write(error_response({ErrorKind::too_large, "the request is larger than the limit of " + limit}),
                  false);
        } else if (!error && parser_) {
            handle(parser_->release());
        } else if (error != http::error::end_of_stream && socket_.is_open()) {
            write(error_response({ErrorKind::invalid, "the request is not HTTP: " + error.message()}), false);
        }
    }

    void handle(http::request<http::string_body> request) {
        handler_({.method = std::string{request.method_string()},
                  .target = std::string{request.target()},
                  .body = std::move(request.body()),
                  .peer = peer_of(socket_)},
                 [self = shared_from_this(), keep_alive = request.keep_alive()](Response response) {
                     self->loop_.post([self, keep_alive, response = std::move(response)]() mutable {
                         self->write(std::move(response), keep_alive);
                     });
                 });
    }

    void write(Response response, bool keep_alive) {
        response_ = {static_cast<http::status>(response.status), 11, std::move(response.body)};
        response_.set(http::field::content_type, response.content_type);
        response_.keep_alive(keep_alive);
        response_.prepare_payload();
        http::async_write(socket_, response_,
                          [self = shared_from_this(), keep_alive](const error_code& error, std::size_t) {
                              self->response_ = {};
                              if (!error && keep_alive) self->read();
                          });
    }

    net::EventLoop& loop_;
    Socket socket_;
    const HttpServer::Handler& handler_;
    net::Timer patience_;
    boost::beast::flat_buffer buffer_;
    std::optional<http::request_parser<http::string_body>> parser_;
    http::response<http::string_body> response_;
};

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

}  // namespace

Response error_response(const Error& error) {
    return {.status = status_for(error.kind()),
            .body = api::to_json(api::Failure{error.kind(), error.what()})};
}

class HttpServer::Listener {
public:
    Listener(net::EventLoop& loop, const fs::path& socket, Handler handler)
        : loop_{loop},
          acceptor_{loop.context()},
          handler_{std::move(handler)},
          retry_{loop, [this] { accept(); }} {
        const DirectoryHandle directory{socket.parent_path()};
        ::unlink(socket.c_str());
        try {
            acceptor_ = Acceptor{loop.context(),
                                 Protocol::endpoint{(directory.short_path() / socket.filename()).native()}};
        } catch (const boost::system::system_error& error) {
            fail_on_file("listen on", socket, error.code().value());
        }
        accept();
    }

private:
    using Acceptor = asio::basic_socket_acceptor<Protocol, Executor>;

    void accept() {
        acceptor_.async_accept([this](const error_code& error, Socket socket) {
            if (error == asio::error::operation_aborted) return;
            if (error) {
                complain_("cannot accept a client: " + error.message());
                retry_.set(std::chrono::milliseconds{100});
                return;
            }
            std::make_shared<Conversation>(loop_, std::move(socket), handler_)->read();
            accept();
        });
    }

    net::EventLoop& loop_;
    Acceptor acceptor_;
    Handler handler_;
    net::Timer retry_;
    log::Complaint complain_;
};

HttpServer::HttpServer(net::EventLoop& loop, const fs::path& socket, Handler handler)
    : listener_{std::make_unique<Listener>(loop, socket, std::move(handler))} {}

HttpServer::~HttpServer() = default;

}  // namespace htcgrid::server
