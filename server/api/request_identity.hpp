#pragma once

#include <functional>
#include <optional>

#include "libhtcgrid/store/database.hpp"
#include "server/api/anonymous_rate_limit.hpp"
#include "server/api/authenticator.hpp"

namespace htcgrid::server {

/// Runs `work` and returns what it has thrown, if anything. Internal errors are logged.
[[nodiscard]] std::optional<Error> failure_of(const std::function<void()>& work);

/// Requests with the same key take turns with those of the others.
[[nodiscard]] std::string client_key(const Peer& peer);

/// Who a request is from, which the database is told for as long as this lives. If the sender is unknown, the
/// time spent on the request is charged to its address's rate limit.
class RequestIdentity {
public:
    RequestIdentity(Authenticator& authenticator, AnonymousRateLimit& anonymous_limit, const Request& request,
                    store::Database& database, std::string_view protocol);
    RequestIdentity(const RequestIdentity&) = delete;
    RequestIdentity& operator=(const RequestIdentity&) = delete;
    ~RequestIdentity();

    [[nodiscard]] const std::optional<Error>& auth_error() const { return auth_error_; }

    /// Throws if the caller is unauthenticated and its address is over the rate limit.
    void check_rate_limit() const;

    /// Throws, and logs why, if the caller is unauthenticated.
    const auth::Caller& caller() const;  // NOLINT(*-nodiscard): also called for the check alone

    /// Records the error in the audit log if it has refused the sender.
    void audit_failure(const Error& error) const;

private:
    store::Database& database_;
    Clock::time_point began_ = Clock::now();
    AnonymousRateLimit& anonymous_limit_;
    const Peer& peer_;
    bool has_credential_;
    bool is_within_limit_ = anonymous_limit_.allows(peer_.address, began_);
    auth::Caller caller_;
    std::optional<Error> auth_error_;
};

}  // namespace htcgrid::server
