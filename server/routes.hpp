// The JSON API, apart from waiting. docs/api.md describes each route.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "libhtcgrid/api/messages.hpp"
#include "libhtcgrid/config/settings.hpp"
#include "libhtcgrid/identity/caller.hpp"
#include "libhtcgrid/model/overview.hpp"
#include "libhtcgrid/store/database.hpp"
#include "server/http.hpp"

namespace htcgrid::server {

struct ApiContext {
    Settings settings;
    std::function<std::vector<ProcessInfo>()> processes;
    /// Throws an Error of kind `forbidden` if no task can run as that account.
    std::function<api::AccountInfo(const std::string&)> account;
    std::function<std::uint16_t()> https_port;
};

/// Without the processes.
[[nodiscard]] Overview survey(const ApiContext& context, db::Connection& connection);

/// Throws Error for anything but success. So does `caller`, for a stranger. It takes the request's body.
[[nodiscard]] Response route(const ApiContext& context, store::Database& database,
                             const std::function<const identity::Caller&()>& caller, Request& request);

}  // namespace htcgrid::server
