#include "controller/controller.hpp"

#include <algorithm>

#include "controller/tracker.hpp"
#include "libhtcgrid/store/forecasts.hpp"
#include "libhtcgrid/store/gangs.hpp"
#include "libhtcgrid/store/partitions.hpp"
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

Plan plan_to_stop(const Estate& estate) {
    Plan plan;
    for (const PartitionInfo& partition : estate.partitions) {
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
                std::max<Duration>(options_.settings.lease / 2, 5s)},
      candidacy_{connection_, "controller", options_.holder, options_.settings.lease},
      hint_waiter_{hints, [this](const db::Hint& hint) {
                       if (hint.partitions) has_partition_hint_ = true;
                       return hint.partitions ||
                              (has_open_batch_site_ && (hint.work || hint.all_jobs || !hint.jobs.empty()));
                   }} {
    if (options_.local) {
        store::put_site(connection_, options_.local->info());
        store::define_file_sites(database_, options_.settings.sites);
    }
    thread_ = std::jthread{[this](const std::stop_token& stop) { run(stop); }};
}

void Controller::shut_down() {
    is_shutting_down_ = true;
    hints_.publish({.partitions = true});
    if (!eventually([&] { return has_shut_down_.load(); }, shutdown_timeout))
        log::warn("some batch jobs have not gone yet; they leave when they lose contact");
}

void Controller::run(const std::stop_token& stop) {
    log::Complaint warn;
    for (Clock::duration pause = shortest_pause; !stop.stop_requested();) {
        const auto began = Clock::now();
        try {
            is_idle_ = false;
            run_pass();
            presence_.report(std::nullopt);
        } catch (const Error& error) {
            presence_.report(error);
            warn(fmt::format("the controller must wait: {}", error.what()));
        }
        const auto earliest_next_pass =
            began + std::clamp<Clock::duration>(pause_to_pass_ratio * (Clock::now() - began),
                                                has_open_batch_site_ ? 100ms : 0ms, 2s);
        eventually([&] { return stop.stop_requested(); }, earliest_next_pass - Clock::now());
        hint_waiter_.wait(stop, std::min<Clock::duration>(pause, candidacy_.interval()));
        pause = has_partition_hint_.exchange(false)
                    ? shortest_pause
                    : std::min(2 * pause, is_idle_ ? longest_idle_pause : longest_pause);
    }
    sites_.clear();
    evictor_.reset();
}

bool Controller::renew_leadership() {
    const bool leads = candidacy_.leads();
    if (leads && !leads_) store::define_file_sites(database_, options_.settings.sites);
    if (leads != leads_) log::info("this controller {}", leads ? "leads" : "no longer leads");
    if (leads && options_.evicts_outsiders && !evictor_) evictor_.emplace(options_.batch.conninfo, hints_);
    if (!leads) {
        sites_.clear();
        evictor_.reset();
        has_open_batch_site_ = false;
    }
    return leads_ = leads;
}

Situation Controller::read_planner_input() {
    Situation situation{.turns = turns_};
    connection_.read_consistently([&] {
        situation.estate = store::read_estate(connection_, store::Removed::include);
        has_open_batch_site_ = std::ranges::any_of(
            situation.estate.sites, [](const SiteInfo& site) { return site.definition && site.is_open(); });
        if (has_open_batch_site_ || options_.settings.local_time_limit)
            situation.needs = store::read_needs(connection_);
        if (has_open_batch_site_ && !situation.needs.empty())
            store::estimate_busy_time(connection_, situation.estate.partitions);
        if (has_choice(situation.estate.sites)) store::add_paces(connection_, situation.needs);
        if (std::ranges::any_of(situation.estate.sites,
                                [](const SiteInfo& site) { return site.definition.has_value(); }))
            situation.gangs = store::live_gangs(connection_);
    });
    expect_long_runs(situation.gangs, situation.needs);
    for (const auto& [partition, since] : surplus_since_)
        situation.surplus_for[partition] = std::chrono::floor<Duration>(Clock::now() - since);
    return situation;
}

void Controller::run_pass() {
    reap_children();
    if (!renew_leadership()) return;
    if (has_open_batch_site_) store::record_paces(connection_, run_times_mark_);
    const Situation situation = read_planner_input();
    const Estate& estate = situation.estate;
    sync_site_workers(estate);
    if (is_shutting_down_) {
        for (auto& [name, site] : sites_) site.cancel_busy_partitions();
        apply_plan(plan_to_stop(estate));
        has_shut_down_ = std::ranges::none_of(estate.partitions, is_batch);
        return;
    }
    // A change to a gang makes the input out of date, so the hint triggers another pass.
    if (advance_gangs(situation)) return database_.announce({.partitions = true});
    apply_plan(plan_partitions(situation));
    if (options_.local) options_.local->reconcile(database_, estate, situation.needs);
    do_housekeeping(estate);
    const auto is_settled = [](const PartitionInfo& partition) {
        return partition.site == local_site && partition.state == PartitionState::running &&
               !partition.time_left;
    };
    is_idle_ = situation.needs.empty() && estate.setbacks.empty() &&
               std::ranges::all_of(estate.partitions, is_settled);
}

bool Controller::advance_gangs(const Situation& situation) {
    bool has_changed = false;
    for (const Gang& gang : situation.gangs) {
        if (store::take_step(database_, gang, situation.estate) >= GangStep::start) has_changed = true;
    }
    return has_changed;
}

void Controller::apply_plan(const Plan& plan) {
    std::erase_if(surplus_since_,
                  [&](const auto& entry) { return std::ranges::count(plan.surplus, entry.first) == 0; });
    for (const PartitionId partition : plan.surplus) surplus_since_.try_emplace(partition, Clock::now());
    for (const PartitionOrder& order : plan.orders) turns_[family_of(order.group)] = ++turn_;
    if (plan.orders.empty() && plan.releases.empty()) return;
    connection_.transact([&] {
        if (!candidacy_.confirm()) return;
        for (const auto& [partition, note, is_fault] : plan.releases)
            store::drain_partition(connection_, partition, note,
                                   is_fault ? store::Fault::yes : store::Fault::no);
        for (const PartitionOrder& order : plan.orders) store::order_partition(connection_, order);
    });
    database_.announce({.partitions = true});
}

void Controller::sync_site_workers(const Estate& estate) {
    for (const SiteInfo& site : estate.sites) {
        if (!site.definition) continue;
        const bool is_needed =
            !site.is_removed || std::ranges::count(estate.partitions, site.name, &PartitionInfo::site) > 0;
        const auto worker = sites_.find(site.name);
        if (worker != sites_.end() && (!is_needed || worker->second.definition() != site.definition))
            sites_.erase(worker);
        if (!is_needed) continue;
        BatchSite& batch_site =
            sites_.try_emplace(site.name, *site.definition, options_.batch, hints_).first->second;
        if (!site.is_checked) batch_site.check_again();
    }
}

void Controller::do_housekeeping(const Estate& estate) {
    for (const PartitionInfo& partition : estate.partitions) {
        if (partition.site == manual_site && partition.launchers == 0 && partition.silent_launchers == 0 &&
            partition.time_left.value_or(Duration{}) < Duration{})
            store::end_partition(database_, partition.id, "its time was up");
        const SiteInfo& site = *std::ranges::find(estate.sites, partition.site, &SiteInfo::name);
        if (const Capacity node = observed_node_size(site, partition); node != site.node)
            store::note_site_node(connection_, site.name, node);
    }
}

}  // namespace htcgrid::controller
