#include "server/api/request_identity.hpp"

#include <mutex>
#include <set>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/store/audit.hpp"

namespace htcgrid::server {
namespace {

/// Returns whether the same refusal has been seen in this second, so that a client in a loop cannot fill the
/// log.
bool is_repeated_refusal(const Requester& requester, const std::string& cause) {
    static std::mutex mutex;
    static std::set<std::pair<Requester, std::string>> seen;
    static Clock::time_point cleared_at;
    const std::scoped_lock lock{mutex};
    if (Clock::now() - cleared_at > std::chrono::seconds{1}) {
        seen.clear();
        cleared_at = Clock::now();
    }
    return !seen.emplace(requester, cause).second;
}

}  // namespace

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

std::string client_key(const Peer& peer) {
    const std::optional<uid_t> uid = peer.uid ? peer.uid : peer.loopback_uid;
    return uid ? std::to_string(*uid) : to_string(peer.address);
}

RequestIdentity::RequestIdentity(Authenticator& authenticator, AnonymousRateLimit& anonymous_limit,
                                 const Request& request, store::Database& database, std::string_view protocol)
    : database_{database},
      anonymous_limit_{anonymous_limit},
      peer_{*request.peer},
      has_credential_{!peer_.chain.empty() || !request.authorization.empty()} {
    Requester requester{.address = peer_.uid ? host_name() : to_string(peer_.address),
                        .protocol = std::string{protocol}};
    auth_error_ = failure_of([&] {
        caller_ = authenticator.identify(request, is_within_limit_, database.connection(), requester);
    });
    database_.set_requester(std::move(requester));
}

void RequestIdentity::audit_failure(const Error& error) const {
    if (error.kind() != ErrorKind::forbidden || (auth_error_ && !is_within_limit_) ||
        is_repeated_refusal(database_.requester(), error.what()))
        return;
    // A refused credential has been logged already.
    if (!auth_error_ && peer_.is_remote())
        log::warn("refused {}: {}", to_string(peer_.address), error.what());
    const AuditEvent event{.action = AuditAction::refused, .detail = error.what()};
    if (const auto failure = failure_of([&] { store::audit(database_, event); }))
        log::warn("a refusal is missing from the audit log: {}", failure->what());
}

RequestIdentity::~RequestIdentity() {
    database_.set_requester({});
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
