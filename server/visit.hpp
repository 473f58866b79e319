#pragma once

#include <functional>
#include <optional>

#include "server/allowance.hpp"
#include "server/authenticator.hpp"

namespace htcgrid::server {

/// What `work` has thrown, if anything. Our own faults are logged.
[[nodiscard]] std::optional<Error> failure_of(const std::function<void()>& work);

/// Who a request is from. If that is unknown, the time spent on it is taken from its address's allowance.
class Visit {
public:
    Visit(Authenticator& authenticator, Allowance& allowance, const Request& request,
          db::Connection& connection);
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit();

    [[nodiscard]] const std::optional<Error>& stranger() const { return stranger_; }

    /// Throws if it is a stranger who has had enough.
    void check_allowance() const;

    /// Throws, and logs why, if it is a stranger.
    const identity::Caller& caller() const;  // NOLINT(*-nodiscard): also called for the check alone

private:
    Clock::time_point began_ = Clock::now();
    Allowance& allowance_;
    const Peer& peer_;
    bool has_credential_;
    bool may_go_on_ = allowance_.has_some(peer_.address, began_);
    identity::Caller caller_;
    std::optional<Error> stranger_;
};

}  // namespace htcgrid::server
