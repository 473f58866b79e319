// The audit log says who has asked for what, and whose credentials were refused.
#pragma once

#include <optional>
#include <string>

#include "libhtcgrid/base/names.hpp"

namespace htcgrid {

/// Who has sent a request, as far as that is known. A member that does not apply is empty.
struct Requester {
    std::string account{};
    std::string subject{};  ///< The name in its certificate, or ISSUER,SUBJECT of its grid token.
    std::string token{};    ///< Such as "token 3" or "login 8". It is never the secret.
    std::string address{};
    /// It stays "internal" for what a service does by itself, such as submitting a child job.
    std::string protocol = "internal";

    friend auto operator<=>(const Requester&, const Requester&) = default;
};

enum class AuditAction {
    submit,
    add,
    close,
    cancel,
    hold,
    release,
    retry,
    update,
    purge,
    destroy,
    issue,
    revoke,
    site,
    pool,
    share,
    ban,
    unban,
    drain,
    close_gateway,
    resume,
    reload,
    refused,
};

template <>
struct Names<AuditAction> {
    static constexpr std::array words{"submit",        "add",    "close",  "cancel",  "hold",  "release",
                                      "retry",         "update", "purge",  "destroy", "issue", "revoke",
                                      "site",          "pool",   "share",  "ban",     "unban", "drain",
                                      "close_gateway", "resume", "reload", "refused"};
};

struct AuditEvent {
    AuditAction action = AuditAction::submit;
    std::optional<JobId> job{};
    std::string owner{};  ///< The user whom the action concerns.
    std::string detail{};
};

struct AuditEntry : Requester, AuditEvent {
    std::int64_t id = 0;
    Timestamp at;
};

}  // namespace htcgrid
