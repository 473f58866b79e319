#include "launcher/wire/channel.hpp"

#include <array>
#include <utility>

#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/write.hpp>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/framing.hpp"
#include "libhtcgrid/config/log.hpp"

namespace htcgrid::net {
namespace {

namespace asio = boost::asio;
namespace ssl = asio::ssl;
using asio::ip::tcp;
using boost::system::error_code;
using Executor = asio::io_context::executor_type;
using TcpSocket = asio::basic_stream_socket<tcp, Executor>;
using LocalSocket = asio::basic_stream_socket<asio::local::stream_protocol, Executor>;
using TlsStream = ssl::stream<TcpSocket>;

template <class Stream>
class StreamChannel final : public Channel, public std::enable_shared_from_this<StreamChannel<Stream>> {
public:
    using Done = std::function<void(const error_code&)>;
    /// Connects and does the TLS handshake, if the stream needs them.
    using Opener = std::function<void(Stream&, Done)>;

    StreamChannel(Stream stream, Opener open) : stream_{std::move(stream)}, open_{std::move(open)} {}

    void start(Handlers handlers) override {
        handlers_ = std::move(handlers);
        open_(stream_, [self = this->shared_from_this()](const error_code& error) {
            if (self->close_on_error(error)) return;
            self->can_write_ = true;
            self->write();
            self->read();
        });
    }

    void send(std::string_view message) override {
        append_frame(unsent_, message);
        write();
    }

    [[nodiscard]] std::int64_t unsent_bytes() const override { return std::ssize(unsent_); }
    void set_message_limit(std::size_t bytes) override { reader_.set_limit(bytes); }

    void close() override {
        is_finishing_ = is_closed_ = true;
        error_code ignored;
        stream_.lowest_layer().close(ignored);
    }

    void finish() override {
        is_finishing_ = true;
        write();
    }

private:
    void abort_with(const std::string& cause) {
        const bool was_finishing = is_finishing_;
        close();
        if (!was_finishing) handlers_.on_close(cause);
    }

    bool close_on_error(const error_code& error) {
        const bool hung_up = error == asio::error::eof || error == ssl::error::stream_truncated;
        if (error || is_closed_) abort_with(hung_up ? "the connection was closed" : error.message());
        return is_closed_;
    }

    std::optional<std::string_view> next_message() {
        try {
            return is_finishing_ ? std::nullopt : reader_.next();
        } catch (const Error& error) {
            abort_with(error.what());
            return std::nullopt;
        }
    }

    void read() {
        stream_.async_read_some(asio::buffer(incoming_),
                                [self = this->shared_from_this()](const error_code& error, std::size_t size) {
                                    if (self->close_on_error(error)) return;
                                    self->reader_.append({self->incoming_.data(), size});
                                    while (const auto next = self->next_message())
                                        self->handlers_.on_message(*next);
                                    if (!self->is_finishing_) self->read();
                                });
    }

    void write() {
        if (!can_write_ || is_closed_) return;
        if (unsent_.empty()) {
            if (is_finishing_) close();
            return;
        }
        can_write_ = false;
        outgoing_ = std::exchange(unsent_, {});
        asio::async_write(stream_, asio::buffer(outgoing_),
                          [self = this->shared_from_this()](const error_code& error, std::size_t) {
                              if (self->close_on_error(error)) return;
                              self->can_write_ = true;
                              self->write();
                          });
    }

    Stream stream_;
    Opener open_;
    Handlers handlers_;
    FrameReader reader_;
    std::array<char, 16 * kibibyte> incoming_{};
    std::string unsent_;
    std::string outgoing_;
    bool can_write_ = false;
    bool is_finishing_ = false;
    bool is_closed_ = false;
};

using TlsChannel = StreamChannel<TlsStream>;

ssl::context tls_context() {
    ssl::context context{ssl::context::tls};
    SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_3_VERSION);
    SSL_CTX_set_num_tickets(context.native_handle(), 0);
    return context;
}

void handshake(TlsStream& stream, ssl::stream_base::handshake_type side, TlsChannel::Done done) {
    error_code ignored;
    stream.lowest_layer().set_option(tcp::no_delay{true}, ignored);
    stream.async_handshake(side, std::move(done));
}

void connect(TlsStream& stream, const Address& address, const TlsChannel::Done& done) {
    const auto on_connect = [&stream, done](const error_code& error, const tcp::endpoint&) {
        error ? done(error) : handshake(stream, ssl::stream_base::client, done);
    };
    auto resolver = std::make_shared<tcp::resolver>(stream.get_executor());
    resolver->async_resolve(address.host, std::to_string(address.port), tcp::resolver::numeric_service,
                            [&stream, resolver, done, on_connect](const error_code& error,
                                                                  const tcp::resolver::results_type& found) {
                                error ? done(error)
                                      : asio::async_connect(stream.next_layer(), found, on_connect);
                            });
}

}  // namespace

std::shared_ptr<Channel> local_channel(EventLoop& loop, Fd socket) {
    return std::make_shared<StreamChannel<LocalSocket>>(
        LocalSocket{loop.context(), asio::local::stream_protocol{}, socket.release()},
        [](LocalSocket&, const auto& done) { done(error_code{}); });
}

class LocalListener::Impl {
public:
    Impl(EventLoop& loop, const std::string& name, OnAccept on_accept)
        : loop_{loop},
          acceptor_{loop.context(), asio::local::stream_protocol::endpoint{'\0' + name}},
          on_accept_{std::move(on_accept)},
          retry_{loop, [this] { accept(); }} {
        accept();
    }

private:
    void accept() {
        acceptor_.async_accept([this](const error_code& error, LocalSocket socket) {
            if (error == asio::error::operation_aborted) return;
            if (error) return retry_.set(std::chrono::milliseconds{100});
            on_accept_(local_channel(loop_, Fd{socket.release()}));
            accept();
        });
    }

    EventLoop& loop_;
    asio::basic_socket_acceptor<asio::local::stream_protocol, Executor> acceptor_;
    OnAccept on_accept_;
    Timer retry_;
};

LocalListener::LocalListener(EventLoop& loop, const std::string& name, OnAccept on_accept)
    : impl_{std::make_unique<Impl>(loop, name, std::move(on_accept))} {}

LocalListener::~LocalListener() = default;

std::shared_ptr<Channel> connect_tls(EventLoop& loop, const Address& address,
                                     const std::string& certificate) {
    ssl::context context = tls_context();
    context.set_verify_mode(ssl::verify_peer);
    // The certificate is pinned, so its dates add nothing, and a node's clock may be wrong.
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context.native_handle()), X509_V_FLAG_NO_CHECK_TIME);
    error_code error;
    context.add_certificate_authority(asio::buffer(certificate), error);
    if (error) refuse("the dispatcher's certificate cannot be read: {}", error.message());
    return std::make_shared<TlsChannel>(
        TlsStream{loop.context(), context},
        [address](TlsStream& stream, const TlsChannel::Done& done) { connect(stream, address, done); });
}

class TlsListener::Impl {
public:
    Impl(EventLoop& loop, const Address& address, const TlsIdentity& identity, OnAccept on_accept)
        : acceptor_{loop.context()}, on_accept_{std::move(on_accept)}, retry_{loop, [this] { accept(); }} {
        try {
            context_.use_certificate_chain(asio::buffer(identity.certificate));
            context_.use_private_key(asio::buffer(identity.key), ssl::context::pem);
            const tcp::endpoint endpoint =
                *tcp::resolver{loop.context()}
                     .resolve(address.host, std::to_string(address.port), tcp::resolver::numeric_service)
                     .begin();
            acceptor_ = Acceptor{loop.context(), endpoint};
        } catch (const boost::system::system_error& error) {
            fail(error.code() == asio::error::address_in_use ? ErrorKind::conflict : ErrorKind::invalid,
                 "cannot listen on {}: {}", to_string(address), error.code().message());
        }
        accept();
    }

    [[nodiscard]] std::uint16_t port() const { return acceptor_.local_endpoint().port(); }

private:
    using Acceptor = asio::basic_socket_acceptor<tcp, Executor>;

    void accept() {
        acceptor_.async_accept(peer_, [this](const error_code& error, TcpSocket socket) {
            if (error == asio::error::operation_aborted) return;
            if (error) {
                complain_("cannot accept a launcher: " + error.message());
                retry_.set(std::chrono::milliseconds{100});
                return;
            }
            on_accept_(std::make_shared<TlsChannel>(TlsStream{std::move(socket), context_},
                                                    [](TlsStream& stream, TlsChannel::Done done) {
                                                        handshake(stream, ssl::stream_base::server,
                                                                  std::move(done));
                                                    }),
                       peer_.address().to_string());
            accept();
        });
    }

    ssl::context context_ = tls_context();
    Acceptor acceptor_;
    tcp::endpoint peer_;
    OnAccept on_accept_;
    Timer retry_;
    log::RateLimitedWarning complain_;
};

TlsListener::TlsListener(EventLoop& loop, const Address& address, const TlsIdentity& identity,
                         OnAccept on_accept)
    : impl_{std::make_unique<Impl>(loop, address, identity, std::move(on_accept))} {}

TlsListener::~TlsListener() = default;

std::uint16_t TlsListener::port() const {
    return impl_->port();
}

}  // namespace htcgrid::net
