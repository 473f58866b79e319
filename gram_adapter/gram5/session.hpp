#pragma once

#include <memory>

#include "gram_adapter/gram5/dialogue.hpp"
#include "gram_adapter/gram5/tokens.hpp"

namespace htcgrid::gram5 {

/// One connection: a dialogue within Globus's variant of TLS. It does no I/O.
class Session {
public:
    /// The context must send no session tickets, which Globus's clients take for a delegation.
    explicit Session(SSL_CTX* context);

    /// Throws an Error if TLS fails. There may still be an alert to send.
    [[nodiscard]] std::optional<Request> receive(std::string_view bytes);
    void answer(const Reply& reply);

    [[nodiscard]] std::string take_output();
    [[nodiscard]] bool is_secured() const { return is_secured_; }
    [[nodiscard]] bool is_over() const { return dialogue_.is_over(); }
    [[nodiscard]] auth::Chain peer_chain() const { return auth::peer_chain(tls_.get()); }

private:
    /// Returns false if OpenSSL needs more input, and throws if it has failed.
    [[nodiscard]] bool has_succeeded(int result) const;
    void send(std::string_view bytes);

    std::shared_ptr<SSL> tls_;
    TokenFilter filter_;
    Dialogue dialogue_;
    std::int64_t received_ = 0;
    bool is_secured_ = false;
};

}  // namespace htcgrid::gram5
