// What a gateway does unasked, each for as long as its thread lives.
#pragma once

#include <string>
#include <thread>

#include "libhtcgrid/config/settings.hpp"
#include "libhtcgrid/db/hint_bus.hpp"

namespace htcgrid::server {

/// Ends grid jobs, subscriptions and delegated credentials at their termination times.
[[nodiscard]] std::jthread start_reaper(const std::string& conninfo, db::HintBus& hints);

/// Submits the parts that workflows' nodes unfold into.
[[nodiscard]] std::jthread start_unfolder(const std::string& conninfo, const Settings& settings,
                                          db::HintBus& hints);

/// Deletes jobs when `keep_jobs` is up. With them go their long outputs, if those lie in `own_output`.
[[nodiscard]] std::jthread start_expiry(const std::string& conninfo, const Settings& settings,
                                        db::HintBus& hints, const std::filesystem::path& own_output = {});

}  // namespace htcgrid::server
