#include "controller/revoked_user_cleanup.hpp"

#include <algorithm>

#include "libhtcgrid/base/command.hpp"
#include "libhtcgrid/base/switch_policy.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/store/bans.hpp"
#include "libhtcgrid/store/sites.hpp"

namespace htcgrid::controller {
namespace {

constexpr Clock::duration membership_interval = std::chrono::seconds{2};
constexpr Clock::duration idle_membership_interval = std::chrono::minutes{1};
/// A user must be an outsider at two checks this far apart, so that a file that is being rewritten ends
/// nothing.
constexpr Clock::duration confirmation_time = std::chrono::seconds{1};

Command cancel_command(const SiteDefinition& site, const std::string& user, const std::string& tag) {
    Command command{.words = {sibling_program(switch_program), switch_cancel_option, user,
                              site.scheduler ? std::string{name_of(*site.scheduler)} : "", tag},
                    .environment = site.environment,
                    .timeout = site.patience};
    const auto is_path = [](const std::string& entry) { return entry.starts_with("PATH="); };
    if (std::ranges::none_of(command.environment, is_path))
        command.environment.push_back("PATH=" + environment_variable("PATH").value_or(""));
    return command;
}

}  // namespace

RevokedUserCleanup::RevokedUserCleanup(const std::string& conninfo, db::HintBus& hints)
    : database_{conninfo, [&hints](const db::Hint& hint) { hints.publish(hint); }},
      hint_waiter_{hints, [this](const db::Hint& /*hint*/) { return is_idle_.load(); }},
      thread_{[this](const std::stop_token& stop) { run(stop); }} {}

void RevokedUserCleanup::run(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
        is_idle_ = false;
        try {
            check_users(stop);
        } catch (const Error& error) {
            warn_(fmt::format("the check of the users' group must wait: {}", error.what()));
        }
        const auto pause = outsiders_.empty() ? membership_interval : confirmation_time;
        hint_waiter_.wait(stop, is_idle_ ? idle_membership_interval : pause);
    }
}

void RevokedUserCleanup::check_users(const std::stop_token& stop) {
    const std::vector<std::string> users = store::active_users(database_.connection());
    is_idle_ = users.empty();
    const auto is_inactive = [&](const auto& entry) { return std::ranges::count(users, entry.first) == 0; };
    std::erase_if(outsiders_, is_inactive);
    std::erase_if(cancellations_, is_inactive);
    // The gateway has ended a banned user's work, but a submission may have been on its way.
    const std::vector<api::Ban> bans =
        is_idle_ ? std::vector<api::Ban>{} : store::list_bans(database_.connection());
    store::evict_certificates(database_, bans);
    std::vector<std::string> unknown;
    for (const std::string& user : users) {
        if (const auto ban = std::ranges::find(bans, user, &api::Ban::name); ban != bans.end()) {
            evict(user, store::cause_of_ban(*ban), stop);
            continue;
        }
        const auth::Membership membership = group_.look_up(user);
        if (membership == auth::Membership::unknown) unknown.push_back(user);
        if (membership != auth::Membership::non_member) {
            outsiders_.erase(user);
            continue;
        }
        const auto since = outsiders_.try_emplace(user, Clock::now()).first->second;
        if (Clock::now() - since >= confirmation_time)
            evict(user, "because its owner was taken out of the group htcgrid-users", stop);
    }
    if (!unknown.empty()) {
        warn_(fmt::format(
            "cannot tell whether {} is in the group {}, so their work goes on: the account or the group is "
            "missing, or the directory service does not answer",
            quote(unknown.front()), user_group));
    }
}

void RevokedUserCleanup::evict(const std::string& user, const std::string& cause,
                               const std::stop_token& stop) {
    const store::Eviction eviction = store::evict(database_, user, cause);
    if (eviction.tasks > 0 || eviction.partitions > 0) {
        log::info("{} is shut out: cancelled {} and ended {}", quote(user), count_of(eviction.tasks, "task"),
                  count_of(eviction.partitions, "partition"));
    }
    for (const store::EvictedPartition& partition : eviction.batch_jobs)
        cancel_batch_job(user, partition, stop);
}

void RevokedUserCleanup::cancel_batch_job(const std::string& user, const store::EvictedPartition& partition,
                                          const std::stop_token& stop) {
    Cancellation& cancellation = cancellations_[user][partition.tag];
    if (cancellation.tries_left == 0 || Clock::now() < cancellation.next_try) return;
    const auto sites = store::read_sites(database_.connection(), store::Removed::include);
    const auto site = std::ranges::find(sites, partition.site, &SiteInfo::name);
    if (site == sites.end()) return;
    const std::optional<SiteDefinition>& definition = site->definition;
    if (!definition) return;
    const CommandResult result = run_command(cancel_command(*definition, user, partition.tag), stop);
    cancellation.tries_left = result.status == 0 ? 0 : cancellation.tries_left - 1;
    cancellation.next_try = Clock::now() + cancellation.pause;
    cancellation.pause *= 2;
    if (result.status == 0) return;
    log::warn("site {}: cannot cancel the batch job named {} of {}, which will end as soon as it starts: {}",
              site->name, partition.tag, quote(user), summarize_output(result.out + "\n" + result.err));
}

}  // namespace htcgrid::controller
