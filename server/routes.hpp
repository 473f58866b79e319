// The JSON API, apart from waiting. docs/api.md describes each route.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "libhtcgrid/config/settings.hpp"
#include "libhtcgrid/model/overview.hpp"
#include "libhtcgrid/store/database.hpp"
#include "server/http.hpp"

namespace htcgrid::server {

struct ApiContext {
    Settings settings;
    std::function<std::vector<ProcessInfo>()> processes;
};

/// Throws Error for anything but success. `owner` has been proved by the caller.
[[nodiscard]] Response route(const ApiContext& context, store::Database& database, const std::string& owner,
                             Request request);

}  // namespace htcgrid::server
