// What the routes of ARC's interface share.
#pragma once

#include "gram_adapter/arc/job_report.hpp"
#include "gram_adapter/protocol/protocol.hpp"

namespace htcgrid::arc {

using gram::HttpReply;

inline constexpr unsigned status_ok = 200;
inline constexpr unsigned status_created = 201;
inline constexpr unsigned status_accepted = 202;
inline constexpr unsigned status_not_implemented = 501;

struct Call {
    const gram::ProtocolContext& context;
    store::Database& database;
    const gram::HttpRequest& request;
    std::string base_path;  ///< Such as /arex/rest/1.0.

    [[nodiscard]] db::Connection& connection() const { return database.connection(); }
    [[nodiscard]] bool is_reading() const { return request.method == "GET" || request.method == "HEAD"; }
    /// It is empty if the query lacks it.
    [[nodiscard]] std::string parameter(std::string_view name) const;

    /// Throws unless the caller is known, and has that scope.
    [[nodiscard]] const auth::Caller& caller(auth::Scope scope) const;
    /// Throws an Error of kind `not_found` unless the job is the caller's.
    [[nodiscard]] store::GridSession session(const std::string& id, auth::Scope scope) const;
    [[nodiscard]] JobStatus status_of(const store::GridSession& session) const;
    [[nodiscard]] JobInfo report_on(const store::GridSession& session) const;

    /// Writes the document as XML or JSON, as the request asks.
    [[nodiscard]] HttpReply reply(unsigned status, xml::Node document) const;
    [[nodiscard]] HttpReply not_implemented() const;
};

/// Reads a job's ADL that has been checked as XML before.
[[nodiscard]] Activity parse_activity(const std::string& description);

// Each of these answers the requests below one path, and has a file of its own.

[[nodiscard]] HttpReply submit_jobs(const Call& call);
[[nodiscard]] HttpReply list_jobs(const Call& call);
[[nodiscard]] HttpReply act_on_jobs(const Call& call);
/// `name` is empty for the list of all delegations.
[[nodiscard]] HttpReply answer_for_delegation(const Call& call, const std::string& name);
/// `path` has been decoded, but not checked.
[[nodiscard]] HttpReply answer_for_session(const Call& call, const std::string& id, const std::string& path);
[[nodiscard]] gram::Upload begin_session_upload(const Call& call, const std::string& id,
                                                const std::string& path);

}  // namespace htcgrid::arc
