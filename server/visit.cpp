#include "server/visit.hpp"

#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/text.hpp"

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

Visit::Visit(Authenticator& authenticator, Allowance& allowance, const Request& request,
             db::Connection& connection)
    : allowance_{allowance},
      peer_{*request.peer},
      has_credential_{!peer_.chain.empty() || !request.authorization.empty()} {
    stranger_ = failure_of([&] { caller_ = authenticator.identify(request, connection); });
}

Visit::~Visit() {
    if (stranger_ && may_go_on_) allowance_.charge(peer_.address, Clock::now() - began_, Clock::now());
}

void Visit::check_allowance() const {
    if (!stranger_ || may_go_on_) return;
    if (has_credential_) throw Error{*stranger_};
    fail(ErrorKind::unavailable,
         "callers without a credential get a quarter of a second each second, and your address has had that");
}

const identity::Caller& Visit::caller() const {
    if (!stranger_) return caller_;
    if (stranger_->kind() == ErrorKind::forbidden && may_go_on_)
        log::warn("refused {}: {}", peer_.uid ? fmt::format("uid {}", *peer_.uid) : to_string(peer_.address),
                  stranger_->what());
    throw Error{*stranger_};
}

}  // namespace htcgrid::server
