// The argument that every route of the JSON API receives.
#pragma once

#include <algorithm>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/url.hpp"
#include "libhtcgrid/json/json.hpp"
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

    /// Returns the one user whose data the caller may see, or nothing for an administrator, who sees all.
    [[nodiscard]] std::optional<std::string> visible_owner() const {
        return std::ranges::count(context.admins, owner) > 0 ? std::nullopt : std::optional{owner};
    }

    [[nodiscard]] store::SubmitSettings submit_settings() const {
        return {context.settings.max_losses, context.settings.limits.queued_tasks};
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
    [[nodiscard]] Target target() const { return parse_target(path_argument); }

    [[nodiscard]] JobId job() const {
        if (target().index) refuse("{} is a task, and this takes a job", quote(path_argument));
        return target().job;
    }
};

template <class Message>
[[nodiscard]] Response json(const Message& message) {
    return {.body = api::to_json(message)};
}

}  // namespace htcgrid::server
