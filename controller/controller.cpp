#include "controller/controller.hpp"

#include <algorithm>

#include "controller/tracker.hpp"
#include "libhtcgrid/store/forecasts.hpp"
#include "libhtcgrid/store/gangs.hpp"
#include "libhtcgrid/store/partitions.hpp"
#include "libhtcgrid/store/share_use.hpp"
#include "libhtcgrid/store/sites.hpp"

namespace htcgrid::controller {
namespace {

using namespace std::chrono_literals;

// A launcher's connection closes a moment before its process is gone, so after a hint about partitions the
// passes come quickly, and then ever more slowly.
constexpr Clock::duration shortest_pause = 10ms;
constexpr Clock::duration longest_pause = 2s;
/// This limit applies while nothing is waiting for a deadline.
constexpr Clock::duration longest_idle_pause = 10s;
/// However fast work and launchers come in, planning takes at most about a tenth of a core.
constexpr int pause_to_pass_ratio = 10;
constexpr Clock::duration shutdown_timeout = 15s;

bool is_batch(const PartitionInfo& partition) {
    return !partition.tag.empty();
}

Plan plan_to_stop(const SiteSnapshot& snapshot) {
    Plan plan;
    for (const PartitionInfo& partition : snapshot.partitions) {
        if (is_batch(partition) && partition.state != PartitionState::draining)
            plan.releases.push_back({partition.id, "htcgrid was stopped"});
    }
    return plan;
}

}  // namespace

Controller::Controller(Options options, db::HintBus& hints)
    : options_{std::move(options)},
      hints_{hints},
      database_{options_.batch.conninfo, [&hints](const db::Hint& hint) { hints.publish(hint); },
                std::max<Duration>(options_.settings->lease / 2, 5s)},
      election_{connection_, "controller", options_.holder, options_.settings->lease},
      hint_waiter_{hints, [this](const db::Hint& hint) {
                       if (hint.partitions || hint.settings) has_partition_hint_ = true;
                       return hint.partitions || hint.settings ||
                              (has_open_batch_site_ && (hint.work || hint.all_jobs || !hint.jobs.empty()));
                   }} {
    if (options_.local) {
        store::put_site(connection_, options_.local->info());
        store::define_file_sites(database_, options_.settings->sites);
    }
    thread_ = std::jthread{[this](const std::stop_token& stop) { run(stop); }};
}

void Controller::shut_down() {
    is_shutting_down_ = true;
    hints_.publish({.partitions = true});
    if (!poll_until([&] { return has_shut_down_.load(); }, shutdown_timeout))
        log::warn("some batch jobs have not gone yet; they leave when they lose contact");
}

void Controller::run(const std::stop_token& stop) {
    log::RateLimitedWarning warn;
    for (Clock::duration pause = shortest_pause; !stop.stop_requested();) {
        const auto began = Clock::now();
        try {
            is_idle_ = false;
            run_pass();
            health_.report(std::nullopt);
        } catch (const Error& error) {
            health_.report(error);
            warn(fmt::format("the controller must wait: {}", error.what()));
        }
        const auto earliest_next_pass =
            began + std::clamp<Clock::duration>(pause_to_pass_ratio * (Clock::now() - began),
                                                has_open_batch_site_ ? 100ms : 0ms, 2s);
        poll_until([&] { return stop.stop_requested(); }, earliest_next_pass - Clock::now());
        hint_waiter_.wait(stop, std::min<Clock::duration>(pause, election_.interval()));
        pause = has_partition_hint_.exchange(false)
                    ? shortest_pause
                    : std::min(2 * pause, is_idle_ ? longest_idle_pause : longest_pause);
    }
    managers_.clear();
    revoked_user_cleanup_.reset();
}

bool Controller::renew_leadership() {
    const bool leads = election_.leads();
    if (const auto settings = options_.settings.get(); leads && (!leads_ || settings != applied_settings_)) {
        store::define_file_sites(database_, settings->sites);
        applied_settings_ = settings;
    }
    if (leads != leads_) log::info("this controller {}", leads ? "leads" : "no longer leads");
    if (leads && options_.evicts_outsiders && !revoked_user_cleanup_)
        revoked_user_cleanup_.emplace(options_.batch.conninfo, hints_);
    if (!leads) {
        managers_.clear();
        revoked_user_cleanup_.reset();
        has_open_batch_site_ = false;
    }
    return leads_ = leads;
}

PlannerInput Controller::read_planner_input() {
    PlannerInput input{.turns = turns_};
    connection_.read_consistently([&] {
        input.snapshot = store::read_site_snapshot(connection_, store::Removed::include);
        has_open_batch_site_ =
            options_.uses_batch_sites && std::ranges::any_of(input.snapshot.sites, [](const SiteInfo& site) {
                return site.definition && site.is_open();
            });
        if (has_open_batch_site_ || options_.settings->local_time_limit)
            input.needs = store::read_needs(connection_);
        if (has_open_batch_site_) apply_shares(input);
        if (has_open_batch_site_ && !input.needs.empty())
            store::estimate_busy_time(connection_, input.snapshot.partitions);
        if (has_several_batch_sites(input.snapshot.sites))
            store::add_run_time_estimates(connection_, input.needs);
        if (std::ranges::any_of(input.snapshot.sites,
                                [](const SiteInfo& site) { return site.definition.has_value(); }))
            input.gangs = store::live_gangs(connection_);
    });
    expect_long_runs(input.gangs, input.needs);
    for (const auto& [partition, since] : surplus_since_)
        input.surplus_for[partition] = std::chrono::floor<Duration>(Clock::now() - since);
    return input;
}

void Controller::apply_shares(PlannerInput& input) {
    if (input.needs.empty()) return;
    input.shares = store::read_share_table(connection_, options_.settings->share_half_life);
    if (input.shares->terms.empty()) return;
    ShareState state{input.shares};
    store::charge_running_tasks(connection_, state, store::Counted::started);
    limit_to_shares(input.needs, std::move(state), fewest_node_cores(input.snapshot.sites));
}

void Controller::run_pass() {
    reap_children();
    if (!renew_leadership()) return;
    if (has_open_batch_site_) store::record_run_time_estimates(connection_, run_times_mark_);
    const PlannerInput input = read_planner_input();
    const SiteSnapshot& snapshot = input.snapshot;
    update_managers(snapshot);
    if (is_shutting_down_) {
        for (const auto& [name, manager] : managers_) manager->shut_down();
        apply_plan(plan_to_stop(snapshot));
        has_shut_down_ = std::ranges::none_of(snapshot.partitions, is_batch);
        return;
    }
    // A change to a gang makes the input out of date, so the hint triggers another pass.
    if (options_.uses_batch_sites && advance_gangs(input)) return database_.announce({.partitions = true});
    if (options_.uses_batch_sites) apply_plan(plan_partitions(input));
    for (const SiteInfo& site : snapshot.sites) {
        if (const auto found = managers_.find(site.name); found != managers_.end())
            found->second->reconcile(database_, site, snapshot, input.needs);
    }
    do_housekeeping(snapshot);
    const auto is_settled = [](const PartitionInfo& partition) {
        return partition.site == local_site && partition.state == PartitionState::running &&
               !partition.time_left;
    };
    is_idle_ = input.needs.empty() && snapshot.backoffs.empty() &&
               std::ranges::all_of(snapshot.partitions, is_settled);
}

bool Controller::advance_gangs(const PlannerInput& input) {
    bool has_changed = false;
    for (const Gang& gang : input.gangs) {
        if (store::advance_gang(database_, gang, input.snapshot) >= GangStep::start) has_changed = true;
    }
    return has_changed;
}

void Controller::apply_plan(const Plan& plan) {
    std::erase_if(surplus_since_,
                  [&](const auto& entry) { return std::ranges::count(plan.surplus, entry.first) == 0; });
    for (const PartitionId partition : plan.surplus) surplus_since_.try_emplace(partition, Clock::now());
    for (const PartitionOrder& order : plan.orders) turns_[fairness_group(order.group)] = ++turn_;
    if (plan.orders.empty() && plan.releases.empty()) return;
    connection_.transact([&] {
        if (!election_.confirm()) return;
        for (const auto& [partition, note, is_fault] : plan.releases)
            store::drain_partition(connection_, partition, note,
                                   is_fault ? store::Fault::yes : store::Fault::no);
        for (const PartitionOrder& order : plan.orders) store::order_partition(connection_, order);
    });
    database_.announce({.partitions = true});
}

std::shared_ptr<SiteManager> Controller::make_manager(const SiteInfo& site) {
    if (site.definition && options_.uses_batch_sites)
        return std::make_shared<BatchSite>(*site.definition, options_.batch, hints_);
    return site.name == local_site ? options_.local : nullptr;
}

void Controller::update_managers(const SiteSnapshot& snapshot) {
    for (const SiteInfo& site : snapshot.sites) {
        const bool is_needed =
            !site.is_removed || std::ranges::count(snapshot.partitions, site.name, &PartitionInfo::site) > 0;
        const auto found = managers_.find(site.name);
        if (found != managers_.end() && (!is_needed || !found->second->is_current(site)))
            managers_.erase(found);
        if (!is_needed || managers_.contains(site.name)) continue;
        if (auto manager = make_manager(site)) managers_[site.name] = std::move(manager);
    }
}

void Controller::do_housekeeping(const SiteSnapshot& snapshot) {
    for (const PartitionInfo& partition : snapshot.partitions) {
        if ((partition.site == manual_site || partition.site == allocation_site) &&
            partition.launchers == 0 && partition.silent_launchers == 0 &&
            partition.time_left.value_or(Duration{}) < Duration{})
            store::end_partition(database_, partition.id, "its time was up");
        const SiteInfo& site = *std::ranges::find(snapshot.sites, partition.site, &SiteInfo::name);
        if (const ResourceSet node = observed_node_size(site, partition); node != site.node)
            store::note_site_node(connection_, site.name, node);
    }
}

}  // namespace htcgrid::controller
