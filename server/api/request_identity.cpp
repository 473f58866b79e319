#include "server/api/request_identity.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/config/log.hpp"

namespace htcgrid::server {

std::optional<Error> failure_of(const std::function<void()>& work) {
    try {
        work();
        return std::nullopt;
    } catch (const Error& error) {
        if (error.kind() == ErrorKind::internal) log::warn("a request failed: {}", error.what());
        return error;
    } catch (const std::exception& error) {
        log::warn("a request failed: {}", error.what());
        return Error{ErrorKind::internal, printable(error.what())};
    }
}

RequestIdentity::RequestIdentity(Authenticator& authenticator, AnonymousRateLimit& anonymous_limit,
                                 const Request& request, db::Connection& connection)
    : anonymous_limit_{anonymous_limit},
      peer_{*request.peer},
      has_credential_{!peer_.chain.empty() || !request.authorization.empty()} {
    auth_error_ = failure_of([&] { caller_ = authenticator.identify(request, connection); });
}

RequestIdentity::~RequestIdentity() {
    if (auth_error_ && is_within_limit_)
        anonymous_limit_.charge(peer_.address, Clock::now() - began_, Clock::now());
}

void RequestIdentity::check_rate_limit() const {
    if (!auth_error_ || is_within_limit_) return;
    if (has_credential_) throw Error{*auth_error_};
    fail(ErrorKind::unavailable,
         "callers without a credential get a quarter of a second each second, and your address has had that");
}

const auth::Caller& RequestIdentity::caller() const {
    if (!auth_error_) return caller_;
    if (auth_error_->kind() == ErrorKind::forbidden && is_within_limit_)
        log::warn("refused {}: {}", peer_.uid ? fmt::format("uid {}", *peer_.uid) : to_string(peer_.address),
                  auth_error_->what());
    throw Error{*auth_error_};
}

}  // namespace htcgrid::server
