// The argument that every route of the JSON API receives.
#pragma once

#include <algorithm>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/url.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/store/status.hpp"
#include "libhtcgrid/store/submit.hpp"
#include "server/api/routes.hpp"

namespace htcgrid::server {

/// A parsed request, with what is needed to answer it.
struct Call {
    const ApiContext& context;
    store::Database& database;
    db::Connection& connection;
    const Request& request;  // Its body has been moved to `body`.
    std::string owner;
    std::string body;
    std::string_view path_argument;  // The path segment that matches * in the route.
    std::string_view last_segment;
    std::string_view query;
    const auth::Caller& caller;  // Its account is empty on a route that anybody may call.

    /// Returns the one user whose data the caller may see, or nothing for an administrator, who sees all.
    [[nodiscard]] std::optional<std::string> visible_owner() const {
        return context.is_admin(owner) ? std::nullopt : std::optional{owner};
    }

    /// Administrators see and act on other users' jobs only through the socket.
    [[nodiscard]] bool is_local_admin() const { return request.peer->uid && context.is_admin(owner); }

    /// Makes a change that needs no ledger, and records it in the audit log in the same transaction.
    void audited(const AuditEvent& event, const std::function<void()>& change) const;

    /// Returns the owner as whom the caller may read the status of the job in the path. That is the caller,
    /// unless that is an administrator.
    [[nodiscard]] std::string status_reader() const;

    /// Returns the user whose jobs or usage the parameters `user` and `all_users` ask for, or nothing for all
    /// users. Without either it returns `otherwise`.
    [[nodiscard]] std::optional<std::string> chosen_user(std::optional<std::string> otherwise) const;

    [[nodiscard]] store::SubmitSettings submit_settings() const {
        return {context.settings->max_losses, context.settings->limits.queued_tasks};
    }

    [[nodiscard]] std::optional<std::string> parameter(std::string_view name) const {
        return query_parameter(query, name);
    }

    template <class Integer>
    [[nodiscard]] Integer integer(std::string_view name, Integer otherwise, Integer least = 0,
                                  Integer most = std::numeric_limits<Integer>::max()) const {
        const auto text = parameter(name);
        if (!text) return otherwise;
        const auto value = to_integer<Integer>(*text);
        if (!value || *value < least || *value > most)
            refuse("{} must be a number from {} to {}", name, least, most);
        return *value;
    }

    [[nodiscard]] bool flag(std::string_view name) const { return integer(name, 0, 0, 1) == 1; }
    [[nodiscard]] int limit() const { return integer<int>("limit", 1000, 1, limits::page_rows); }
    [[nodiscard]] std::optional<TaskState> state() const;
    [[nodiscard]] TaskQuery task_query() const;
    [[nodiscard]] store::JobQuery job_query() const;
    [[nodiscard]] Target target() const { return parse_target(path_argument); }

    [[nodiscard]] JobId job() const {
        if (target().index) refuse("{} is a task, and this takes a job", quote(path_argument));
        return target().job;
    }
};

/// An empty body stands for an empty object.
template <class Message>
[[nodiscard]] Message optional_body(const Call& call) {
    return api::parse_request<Message>(call.body.empty() ? "{}" : call.body);
}

template <class Message>
[[nodiscard]] Response json(const Message& message) {
    return {.body = api::to_json(message)};
}

/// Throws if the user whom an empty answer is about has no account, since a mistyped name would look like an
/// idle user. The name of a certificate passes.
void check_user_of_empty_answer(const std::optional<std::string>& user);

}  // namespace htcgrid::server
