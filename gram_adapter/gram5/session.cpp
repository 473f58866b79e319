#include "gram_adapter/gram5/session.hpp"

#include <array>

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"

namespace htcgrid::gram5 {

Session::Session(SSL_CTX* context) : tls_{SSL_new(context), SSL_free} {
    if (!tls_) fail(ErrorKind::internal, "OpenSSL could not start a connection");
    SSL_set_bio(tls_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_accept_state(tls_.get());
}

bool Session::has_succeeded(int result) const {
    if (result > 0 || SSL_get_error(tls_.get(), result) == SSL_ERROR_WANT_READ) return result > 0;
    const char* const reason = ERR_reason_error_string(ERR_peek_last_error());
    ERR_clear_error();
    refuse("TLS failed: {}", reason == nullptr ? "the client has closed it" : reason);
}

std::optional<Request> Session::receive(std::string_view bytes) {
    received_ += std::ssize(bytes);
    if (received_ > mebibyte) refuse("it has sent more than any GRAM5 request has");
    const std::string records = filter_.strip_lengths(bytes);
    ERR_clear_error();
    BIO_write(SSL_get_rbio(tls_.get()), records.data(), static_cast<int>(records.size()));
    if (!is_secured_) {
        if (!has_succeeded(SSL_do_handshake(tls_.get()))) return std::nullopt;
        is_secured_ = true;
        // In TLS 1.3 the client sends the last handshake message, but Globus's client waits for one more.
        if (filter_.has_seen_length() && SSL_version(tls_.get()) >= TLS1_3_VERSION) send({"\0", 1});
    }
    std::array<char, 16 * kibibyte> buffer{};
    for (std::size_t size = 0;
         !is_over() && has_succeeded(SSL_read_ex(tls_.get(), buffer.data(), buffer.size(), &size));) {
        std::optional<Request> request = dialogue_.receive({buffer.data(), size});
        send(dialogue_.take_output());
        if (request) return request;
    }
    return std::nullopt;
}

void Session::answer(const Reply& reply) {
    dialogue_.answer(reply);
    send(dialogue_.take_output());
}

void Session::send(std::string_view bytes) {
    if (!bytes.empty()) SSL_write(tls_.get(), bytes.data(), static_cast<int>(bytes.size()));
    ERR_clear_error();
}

std::string Session::take_output() {
    BIO* const out = SSL_get_wbio(tls_.get());
    std::string bytes(BIO_ctrl_pending(out), '\0');
    BIO_read(out, bytes.data(), static_cast<int>(bytes.size()));
    return bytes;
}

}  // namespace htcgrid::gram5
