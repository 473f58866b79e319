#include "server/background/maintenance.hpp"

#include "gram_adapter/store/grid_jobs.hpp"
#include "gram_adapter/store/sessions.hpp"
#include "libhtcgrid/base/files.hpp"
#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/db/hint_waiter.hpp"
#include "libhtcgrid/store/audit.hpp"
#include "libhtcgrid/store/child_jobs.hpp"
#include "libhtcgrid/store/item_mover.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "libhtcgrid/store/purge.hpp"
#include "server/background/mail.hpp"

namespace htcgrid::server {
namespace {

/// Calls `step` in a loop. It returns how long to sleep; a hint with the flag `wake_on` ends that early.
std::jthread start_maintenance_thread(
    const std::string& conninfo, db::HintBus& hints, bool db::Hint::* wake_on, const char* subject,
    const std::function<Duration(store::Database&, const std::stop_token&)>& step) {
    return std::jthread{[=, &hints](const std::stop_token& stop) {
        store::Database database{conninfo, [&](const db::Hint& hint) { hints.publish(hint); }};
        db::HintWaiter hint_waiter{hints, [wake_on](const db::Hint& hint) { return hint.*wake_on; }};
        log::RateLimitedWarning warn;
        while (!stop.stop_requested()) {
            Duration pause = std::chrono::seconds{1};
            try {
                pause = step(database, stop);
            } catch (const Error& error) {
                warn(fmt::format("{} are held up: {}", subject, error.what()));
            }
            hint_waiter.wait(stop, pause);
        }
    }};
}

}  // namespace

std::jthread start_reaper(const std::string& conninfo, db::HintBus& hints) {
    return start_maintenance_thread(
        conninfo, hints, &db::Hint::terminations, "termination times",
        [](store::Database& database, const std::stop_token&) {
            const Duration sessions = store::reap_sessions(database).value_or(store::reaping_interval);
            const Duration others = store::reap_resources(database).value_or(store::reaping_interval);
            return std::clamp<Duration>(std::min(sessions, others), std::chrono::milliseconds{10},
                                        store::reaping_interval);
        });
}

std::jthread start_child_job_submitter(const std::string& conninfo, const LiveSettings& settings,
                                       db::HintBus& hints) {
    return start_maintenance_thread(
        conninfo, hints, &db::Hint::child_jobs, "the child jobs of workflows",
        [settings](store::Database& database, const std::stop_token&) {
            const store::SubmitSettings submit_settings{settings->max_losses, settings->limits.queued_tasks};
            constexpr Duration longest = std::chrono::seconds{20};
            bool has_spread = false;
            database.change([&](store::Ledger& ledger) { has_spread = ledger.spread_some_failures(); });
            return std::min(store::submit_due_child_job(database, submit_settings).value_or(longest),
                            has_spread ? Duration{} : longest);
        });
}

std::jthread start_expiry(const std::string& conninfo, const LiveSettings& settings, db::HintBus& hints,
                          const fs::path& own_output) {
    const auto remove_own_output = [own_output](const Overflow& overflow) {
        if (!own_output.empty() && fs::path{overflow.path}.parent_path() == own_output)
            ::unlink(overflow.path.c_str());
    };
    const auto step = [settings, remove_own_output](store::Database& database, const std::stop_token& stop) {
        const std::optional<Duration> keep_audit = settings->keep_audit;
        const bool has_more = keep_audit && store::expire_audit_entries(database.connection(), *keep_audit);
        const Duration pause =
            store::expire_jobs(database, {settings->keep_jobs, remove_own_output, store::save_outcome}, stop);
        const Duration longest = std::min<Duration>(std::chrono::minutes{10}, keep_audit.value_or(pause));
        return has_more ? Duration{} : std::min(pause, longest);
    };
    return start_maintenance_thread(conninfo, hints, &db::Hint::settings, "jobs that expire", step);
}

std::jthread start_mailer(const std::string& conninfo, db::HintBus& hints) {
    return start_maintenance_thread(conninfo, hints, &db::Hint::mail, "mails about jobs",
                                    [](store::Database& database, const std::stop_token&) {
                                        return send_due_mail(database.connection());
                                    });
}

std::jthread start_item_mover(const std::string& conninfo, db::HintBus& hints) {
    return std::jthread{[conninfo, &hints](const std::stop_token& stop) {
        store::Database database{conninfo, [&](const db::Hint& hint) { hints.publish(hint); }};
        db::HintWaiter pause{hints, [](const db::Hint&) { return false; }};
        log::RateLimitedWarning warn;
        for (store::ItemMover mover; !stop.stop_requested();) {
            try {
                if (!mover.move_some(database)) return;
            } catch (const Error& error) {
                warn(fmt::format("large items stay in the database for now: {}", error.what()));
                pause.wait(stop, std::chrono::minutes{1});
            }
        }
    }};
}

}  // namespace htcgrid::server
