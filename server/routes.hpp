// The JSON API, apart from waiting. schemas/openapi.yaml describes each route.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "libhtcgrid/api/messages.hpp"
#include "libhtcgrid/config/settings.hpp"
#include "libhtcgrid/identity/caller.hpp"
#include "libhtcgrid/model/overview.hpp"
#include "libhtcgrid/store/database.hpp"
#include "server/authenticator.hpp"
#include "server/disk_space.hpp"
#include "server/http.hpp"
#include "server/rate_limit.hpp"

namespace htcgrid::server {

struct ApiContext {
    Settings settings;
    std::function<std::vector<ProcessInfo>()> processes;
    /// Throws an Error of kind `forbidden` if no task can run as that account.
    std::function<api::AccountInfo(const std::string&)> account;
    std::function<std::uint16_t()> https_port;
    /// For launchers that know this machine by that name, or by default.
    std::function<std::vector<Address>(const std::string& host)> dispatchers;
    std::string dispatcher_certificate;
    std::vector<std::string> admins;
    bool is_site_mode = false;
    std::shared_ptr<RateLimit> rate_limit;     ///< Null for none.
    std::function<std::uint16_t()> page_port;  ///< Opens it if need be. The Gateway fills this in.
    Admits admits;                             ///< Empty in personal mode.
    DiskSpace* disk = nullptr;  ///< Null in site mode, where the database's disk is the operator's.
};

/// Without the processes. Its problem is one that `user` has.
[[nodiscard]] Overview survey(const ApiContext& context, db::Connection& connection,
                              const std::optional<std::string>& user = {});

/// Throws Error for anything but success. So does `caller`, for a stranger. It takes the request's body.
[[nodiscard]] Response route(const ApiContext& context, store::Database& database,
                             const std::function<const identity::Caller&()>& caller, Request& request);

}  // namespace htcgrid::server
