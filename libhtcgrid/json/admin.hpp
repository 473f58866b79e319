// The bodies of the routes under /v1/admin. See schemas/openapi.yaml.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libhtcgrid/model/audit.hpp"
#include "libhtcgrid/model/drains.hpp"
#include "libhtcgrid/model/job_record.hpp"
#include "libhtcgrid/model/shares.hpp"

namespace htcgrid::api {

struct AdminReason {
    std::string reason;
};

struct BanRequest {
    std::string name;  ///< An account, or a certificate's name, which begins with a slash.
    std::string reason{};
};

struct Ban : BanRequest {
    std::string admin{};
    Timestamp since{};
};

struct BanOutcome {
    std::int64_t tasks = 0;  ///< How many tasks it has cancelled.
    int partitions = 0;      ///< How many partitions it has ended.
};

struct DrainRequest {
    DrainScope scope = DrainScope::gateway;
    std::string name{};
    std::string reason{};
    std::optional<Timestamp> deadline{};
};

struct DrainStatus : Drain {
    int nodes = 0;  ///< How many launchers it covers.
    int tasks = 0;  ///< How many tasks those still have.
};

struct WorkingService {
    std::string name;
    int copies = 0;  ///< How many processes of it are working.
};

/// Everything that an administrator has put in force, except the shares.
struct AdminStatus {
    std::optional<std::string> closed;  ///< The message with which new jobs are refused.
    std::vector<DrainStatus> drains;
    std::vector<Ban> bans;
    std::optional<std::string> problem{};  ///< Why no task can run, in an outage.
    std::vector<WorkingService> services{};
};

enum class AccessKind { token, ticket, login, assignment };

/// A token, a ticket, a login, or the assignment of a pool account to a person.
struct IssuedCredential {
    AccessKind kind = AccessKind::token;
    std::int64_t id = 0;
    std::string user{};
    std::string name{};
    Timestamp created{};
    std::optional<Timestamp> expires{};
};

struct AccessList {
    std::vector<IssuedCredential> access;
};

/// It selects what matches all the members that are set.
struct AccessFilter {
    std::optional<std::string> user{};
    std::optional<AccessKind> kind{};
    std::optional<std::int64_t> id{};
};

struct ShareRequest : Share {
    bool restart_budget = false;  ///< Whether the core-hours that have been spent are forgotten.
};

struct ShareStatus : Share {
    bool is_set = false;  ///< It is false for a user who has only the values of each user.
    std::string group{};  ///< The group that a user's work counts for.
    std::int64_t cores = 0;
    double devices = 0;
    std::int64_t stored = 0;
    double spent_core_hours = 0;
    double recent_cores = 0;
};

struct ShareList {
    std::vector<ShareStatus> shares;
};

struct AuditQuery {
    std::int64_t after = 0;
    std::optional<Timestamp> since{};
    std::optional<Timestamp> until{};
    std::optional<std::string> user{};  ///< It matches an entry's account, owner or certificate.
    std::optional<AuditAction> action{};
    std::optional<JobId> job{};
};

struct AuditPage {
    std::vector<AuditEntry> entries;
    std::int64_t next = 0;  ///< With this as `after`, the next request misses and repeats nothing.
    bool more = false;
};

/// The times select by the end of a job. Without `until`, the jobs that have not ended come last.
struct AccountingQuery {
    std::optional<Timestamp> since{};
    std::optional<Timestamp> until{};
    std::optional<std::string> user{};
    std::optional<std::string> after{};  ///< The `next` of the page before.
};

struct AccountingPage {
    std::vector<JobRecord> records;
    std::optional<std::string> next;
};

}  // namespace htcgrid::api

template <>
struct htcgrid::Names<htcgrid::api::AccessKind> {
    static constexpr std::array words{"token", "ticket", "login", "assignment"};
};
