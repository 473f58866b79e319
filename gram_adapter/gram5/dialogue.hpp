// What is said on one connection, inside TLS. No I/O.
//
// - To a gatekeeper: "0", or "D", our certificate request and the client's proxy. Then a request and a reply.
// - To a job contact: a request and a reply. After "renew": "D", our certificate request and the client's
//   chain, each behind its length, and a second reply.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "gram_adapter/gram5/message.hpp"
#include "libhtcgrid/identity/x509.hpp"

namespace htcgrid::gram5 {

struct Request {
    Message message;
    /// Unchecked. At a gatekeeper its chain is only the new certificate.
    std::optional<identity::Credential> delegated;
};

struct Reply {
    std::string bytes;
    bool awaits_proxy = false;  ///< The request is to come again, with a delegated one.
};

class Dialogue {
public:
    /// Returns a request once it is whole. There is no other until it has been answered.
    [[nodiscard]] std::optional<Request> hear(std::string_view bytes);
    void answer(const Reply& reply);

    /// It must go in one record.
    [[nodiscard]] std::string take_output() { return std::exchange(output_, {}); }
    [[nodiscard]] bool is_over() const { return step_ == Step::over; }

private:
    enum class Step { flag, proxy, request, answer, renewal_flag, renewal_chain, over };

    /// False if it lacks bytes.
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
    identity::Key key_;
    Request request_;
};

/// As a gatekeeper words it.
[[nodiscard]] Reply refusal(Code code, std::string_view message);

}  // namespace htcgrid::gram5
