// A gateway's background work. Each kind runs for as long as the returned thread lives.
#pragma once

#include <string>
#include <thread>

#include "libhtcgrid/config/live_settings.hpp"
#include "libhtcgrid/db/hint_bus.hpp"

namespace htcgrid::server {

/// Ends grid jobs, subscriptions and delegated credentials at their termination times.
[[nodiscard]] std::jthread start_reaper(const std::string& conninfo, db::HintBus& hints);

/// Submits the child jobs of DAG nodes.
[[nodiscard]] std::jthread start_child_job_submitter(const std::string& conninfo,
                                                     const LiveSettings& settings, db::HintBus& hints);

/// Deletes jobs when `keep_jobs` is up, with those of their long outputs that lie in `own_output`, and
/// entries of the audit log when `keep_audit` is.
[[nodiscard]] std::jthread start_expiry(const std::string& conninfo, const LiveSettings& settings,
                                        db::HintBus& hints, const std::filesystem::path& own_output = {});

[[nodiscard]] std::jthread start_mailer(const std::string& conninfo, db::HintBus& hints);

/// Moves large items from the database to the file store, and ends when none is left.
[[nodiscard]] std::jthread start_item_mover(const std::string& conninfo, db::HintBus& hints);

}  // namespace htcgrid::server
