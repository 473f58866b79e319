// The fields of the administrators' messages, and the templates of json.hpp for them.
#include "libhtcgrid/json/admin.hpp"

#include "libhtcgrid/json/json_definitions.hpp"

namespace htcgrid {

BOOST_DESCRIBE_STRUCT(Requester, (), (account, subject, token, address, protocol))
BOOST_DESCRIBE_STRUCT(AuditEvent, (), (action, job, owner, detail))
BOOST_DESCRIBE_STRUCT(AuditEntry, (Requester, AuditEvent), (id, at))
BOOST_DESCRIBE_STRUCT(Drain, (), (scope, name, scheduler, reason, deadline, since))
BOOST_DESCRIBE_STRUCT(ShareHolder, (), (kind, name))
BOOST_DESCRIBE_STRUCT(ShareTerms, (), (weight, max_cores, max_gpus, max_stored, core_hours, members))
BOOST_DESCRIBE_STRUCT(Share, (ShareHolder, ShareTerms), ())
BOOST_DESCRIBE_STRUCT(JobRecord, (),
                      (job, user, group, project, subject, name, cores, submitted, started, ended, state,
                       tasks, core_hours, cpu_hours, peak_memory))

namespace api {

BOOST_DESCRIBE_STRUCT(AdminReason, (), (reason))
BOOST_DESCRIBE_STRUCT(BanRequest, (), (name, reason))
BOOST_DESCRIBE_STRUCT(Ban, (BanRequest), (admin, since))
BOOST_DESCRIBE_STRUCT(BanOutcome, (), (tasks, partitions))
BOOST_DESCRIBE_STRUCT(DrainRequest, (), (scope, name, reason, deadline))
BOOST_DESCRIBE_STRUCT(DrainStatus, (Drain), (nodes, tasks))
BOOST_DESCRIBE_STRUCT(WorkingService, (), (name, copies))
BOOST_DESCRIBE_STRUCT(AdminStatus, (), (closed, drains, bans, problem, services))
BOOST_DESCRIBE_STRUCT(IssuedCredential, (), (kind, id, user, name, created, expires))
BOOST_DESCRIBE_STRUCT(AccessList, (), (access))
BOOST_DESCRIBE_STRUCT(AccessFilter, (), (user, kind, id))
BOOST_DESCRIBE_STRUCT(ShareRequest, (Share), (restart_budget))
BOOST_DESCRIBE_STRUCT(ShareStatus, (Share),
                      (is_set, group, cores, devices, stored, spent_core_hours, recent_cores))
BOOST_DESCRIBE_STRUCT(ShareList, (), (shares))
BOOST_DESCRIBE_STRUCT(AuditQuery, (), (after, since, until, user, action, job))
BOOST_DESCRIBE_STRUCT(AuditPage, (), (entries, next, more))
BOOST_DESCRIBE_STRUCT(AccountingQuery, (), (since, until, user, after))
BOOST_DESCRIBE_STRUCT(AccountingPage, (), (records, next))

}  // namespace api

template <>
inline constexpr const char* json_name<&api::ShareStatus::is_set> = "set";
template <>
inline constexpr const char* json_name<&api::ShareStatus::devices> = "gpus";

namespace api {

template std::string to_json(const AccessFilter&);
template std::string to_json(const AccessList&);
template std::string to_json(const AccountingPage&);
template std::string to_json(const AccountingQuery&);
template std::string to_json(const AdminReason&);
template std::string to_json(const AdminStatus&);
template std::string to_json(const AuditEntry&);
template std::string to_json(const AuditPage&);
template std::string to_json(const AuditQuery&);
template std::string to_json(const BanOutcome&);
template std::string to_json(const BanRequest&);
template std::string to_json(const DrainRequest&);
template std::string to_json(const JobRecord&);
template std::string to_json(const ShareHolder&);
template std::string to_json(const ShareList&);
template std::string to_json(const ShareRequest&);

template AccessFilter parse_request(std::string);
template AccountingQuery parse_request(std::string);
template AdminReason parse_request(std::string);
template AuditQuery parse_request(std::string);
template BanRequest parse_request(std::string);
template DrainRequest parse_request(std::string);
template ShareHolder parse_request(std::string);
template ShareRequest parse_request(std::string);

template AccessList parse_reply(std::string_view);
template AccountingPage parse_reply(std::string_view);
template AdminStatus parse_reply(std::string_view);
template AuditPage parse_reply(std::string_view);
template BanOutcome parse_reply(std::string_view);
template ShareList parse_reply(std::string_view);

}  // namespace api
}  // namespace htcgrid
