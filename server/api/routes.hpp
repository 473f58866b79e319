// The JSON API, apart from waiting. schemas/openapi.yaml describes each route.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "libhtcgrid/auth/caller.hpp"
#include "libhtcgrid/config/live_settings.hpp"
#include "libhtcgrid/json/messages.hpp"
#include "libhtcgrid/model/health.hpp"
#include "libhtcgrid/model/overview.hpp"
#include "libhtcgrid/store/database.hpp"
#include "server/api/authenticator.hpp"
#include "server/api/disk_space.hpp"
#include "server/api/rate_limit.hpp"
#include "server/http/http.hpp"
#include "server/store/summary.hpp"

namespace htcgrid::server {

struct ApiContext {
    LiveSettings settings;
    std::function<std::vector<ProcessInfo>()> processes;
    /// Throws an Error of kind `forbidden` if no task can run as that account.
    std::function<api::AccountInfo(const std::string&)> account;
    std::function<std::uint16_t()> https_port;
    std::function<std::optional<std::uint16_t>()>
        gram_port;  ///< It returns nothing while GRAM5 is not served.
    std::function<std::optional<GridSecurity>()> grid_security;
    /// Returns the addresses for launchers that know this machine as `host`, or the default ones if it is
    /// empty.
    std::function<std::vector<Address>(const std::string& host)> dispatchers;
    std::string dispatcher_certificate;
    AccountFilter is_admin;
    bool is_site_mode = false;
    std::shared_ptr<RateLimit> rate_limit;     ///< It is null if there is no limit.
    std::function<std::uint16_t()> page_port;  ///< Opens the page's port. The Gateway fills this in.
    AccountFilter admits;                      ///< It is empty in personal mode.
    /// It is null in site mode, where the operator manages the database's disk.
    DiskSpace* disk = nullptr;
    std::shared_ptr<store::JobSummaries> summaries = std::make_shared<store::JobSummaries>();
};

[[nodiscard]] std::vector<Outage> current_outages(const ApiContext& context, db::Connection& connection);

/// Returns the overview without its list of processes. Its `problem` is one that affects `user`.
[[nodiscard]] Overview build_overview(const ApiContext& context, db::Connection& connection,
                                      const std::optional<std::string>& user = {});

/// Answers a request, and moves its body out. Every failure is thrown as an Error, as it is by `caller` if
/// the request is unauthenticated.
[[nodiscard]] Response route(const ApiContext& context, store::Database& database,
                             const std::function<const auth::Caller&()>& caller, Request& request);

}  // namespace htcgrid::server
