// The exchange of messages on one connection, inside TLS. This file does no I/O.
//
// - To a gatekeeper: "0", or "D", our certificate request and the client's proxy. Then a request and a reply.
// - To a job contact: a request and a reply. After "renew": "D", our certificate request and the client's
//   chain, each behind its length, and a second reply.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "gram_adapter/gram5/message.hpp"
#include "libhtcgrid/auth/x509.hpp"

namespace htcgrid::gram5 {

struct Request {
    Message message;
    /// The proxy has not been verified. At a gatekeeper its chain is only the new certificate.
    std::optional<auth::Credential> delegated;
};

struct Reply {
    std::string bytes;
    /// Whether the request is to be handled again once the client has delegated a proxy.
    bool awaits_proxy = false;
};

class MessageExchange {
public:
    /// Returns a request once it is complete. No other is returned until that one has been answered.
    [[nodiscard]] std::optional<Request> receive(std::string_view bytes);
    void answer(const Reply& reply);

    /// The output must be sent in one TLS record.
    [[nodiscard]] std::string take_output() { return std::exchange(output_, {}); }
    [[nodiscard]] bool is_over() const { return step_ == Step::over; }

private:
    enum class Step { flag, proxy, request, answer, renewal_flag, renewal_chain, over };

    /// Takes one step. Returns false if more input is needed.
    bool advance();
    bool take_flag();
    bool take_proxy();
    bool take_request();
    bool take_renewal();
    [[nodiscard]] std::string ask_for_proxy();
    void accept_proxy(std::string_view der);

    Step step_ = Step::flag;
    std::string input_;
    std::string output_;
    auth::Key key_;
    Request request_;
};

/// Formats a refusal as a gatekeeper does.
[[nodiscard]] Reply refusal(Code code, std::string_view message);

}  // namespace htcgrid::gram5
