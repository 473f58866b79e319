// One connection: an exchange of messages within Globus's variant of TLS.
#include <array>

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "gram_adapter/gram5/protocol.hpp"
#include "gram_adapter/gram5/tokens.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"

namespace htcgrid::gram5 {

namespace {

class Gram5Session final : public gram::ProtocolSession {
public:
    /// The TLS context must send no session tickets, which Globus's clients take for a delegation.
    Gram5Session(std::shared_ptr<const Context> context, SSL_CTX* tls);

    bool receive(std::string_view bytes) override;
    void answer(store::Database& database, const AuthenticatedClient& client) override;
    void refuse_request(const Error& error) override { send_reply(refusal(request_, error)); }

    std::string take_output() override;
    [[nodiscard]] bool is_secured() const override { return is_secured_; }
    [[nodiscard]] bool is_over() const override { return messages_.is_over(); }
    [[nodiscard]] auth::Chain peer_chain() const override { return auth::peer_chain(tls_.get()); }

private:
    /// Returns false if OpenSSL needs more input, and throws if it has failed.
    [[nodiscard]] bool has_succeeded(int result) const;
    void send_reply(const Reply& reply);
    void send(std::string_view bytes);

    std::shared_ptr<const Context> context_;
    std::shared_ptr<SSL> tls_;
    TokenFilter filter_;
    MessageExchange messages_;
    Request request_;
    std::int64_t received_ = 0;
    bool is_secured_ = false;
};

Gram5Session::Gram5Session(std::shared_ptr<const Context> context, SSL_CTX* tls)
    : context_{std::move(context)}, tls_{SSL_new(tls), SSL_free} {
    if (!tls_) fail(ErrorKind::internal, "OpenSSL could not start a connection");
    SSL_set_bio(tls_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_accept_state(tls_.get());
}

bool Gram5Session::has_succeeded(int result) const {
    if (result > 0 || SSL_get_error(tls_.get(), result) == SSL_ERROR_WANT_READ) return result > 0;
    const char* const reason = ERR_reason_error_string(ERR_peek_last_error());
    ERR_clear_error();
    refuse("TLS failed: {}", reason == nullptr ? "the client has closed it" : reason);
}

bool Gram5Session::receive(std::string_view bytes) {
    received_ += std::ssize(bytes);
    if (received_ > mebibyte) refuse("it has sent more than any GRAM5 request has");
    const std::string records = filter_.strip_lengths(bytes);
    ERR_clear_error();
    BIO_write(SSL_get_rbio(tls_.get()), records.data(), static_cast<int>(records.size()));
    if (!is_secured_) {
        if (!has_succeeded(SSL_do_handshake(tls_.get()))) return false;
        is_secured_ = true;
        // In TLS 1.3 the client sends the last handshake message, but Globus's client waits for one more.
        if (filter_.has_seen_length() && SSL_version(tls_.get()) >= TLS1_3_VERSION) send({"\0", 1});
    }
    std::array<char, 16 * kibibyte> buffer{};
    for (std::size_t size = 0;
         !is_over() && has_succeeded(SSL_read_ex(tls_.get(), buffer.data(), buffer.size(), &size));) {
        std::optional<Request> request = messages_.receive({buffer.data(), size});
        send(messages_.take_output());
        if (!request) continue;
        request_ = std::move(*request);
        return true;
    }
    return false;
}

void Gram5Session::answer(store::Database& database, const AuthenticatedClient& client) {
    try {
        send_reply(gram5::answer(*context_, database, client, request_));
    } catch (const gram::GramError& coded) {
        refuse_request(coded);  // The server would keep only its kind, and not its code.
    }
}

void Gram5Session::send_reply(const Reply& reply) {
    messages_.answer(reply);
    send(messages_.take_output());
}

void Gram5Session::send(std::string_view bytes) {
    if (!bytes.empty()) SSL_write(tls_.get(), bytes.data(), static_cast<int>(bytes.size()));
    ERR_clear_error();
}

std::string Gram5Session::take_output() {
    BIO* const out = SSL_get_wbio(tls_.get());
    std::string bytes(BIO_ctrl_pending(out), '\0');
    BIO_read(out, bytes.data(), static_cast<int>(bytes.size()));
    return bytes;
}

gram::SessionFactory open_port(const gram::ProtocolContext& common, const gram::OwnPort& port) {
    const auto context = std::make_shared<const Context>(Context{common, port.number, port.host_certificate});
    return [context, tls = port.tls] { return std::make_unique<Gram5Session>(context, tls.get()); };
}

}  // namespace

const gram::Protocol protocol{
    .id = store::GridProtocol::gram5, .open_port = open_port, .compose = compose_callback};

}  // namespace htcgrid::gram5
