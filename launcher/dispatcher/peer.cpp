#include "launcher/dispatcher/peer.hpp"

#include <algorithm>

#include "libhtcgrid/base/limits.hpp"

namespace htcgrid::dispatcher {

Peer::Peer(const store::JoinedLauncher& joined_launcher, Clock::time_point now)
    : session_{joined_launcher.session},
      offer_{joined_launcher.offer},
      host_{joined_launcher.quarantine.host},
      admitted_{now},
      last_heard_{now} {
    for (const store::HeldClaim& claim : joined_launcher.claims)
        assign(claim.attempt, claim.group_number, claim.owner, claim.project, claim.resources);
    detectors_[joined_launcher.quarantine.owner].suspend_until(now + joined_launcher.quarantine.time_left);
}

AvailableLauncher Peer::availability(Clock::time_point now) const {
    AvailableLauncher launcher{.offer = offer_,
                               .used = used_,
                               .prefetch = prefetch_,
                               .avoided = detectors_.at(std::nullopt).avoided(now),
                               .devices = devices_};
    launcher.used.cores -= lent_cores_;
    for (const auto& [owner, detector] : detectors_) {
        if (owner && detector.is_suspended(now)) launcher.refused_owners.push_back(*owner);
    }
    if (auto& longest = launcher.offer.longest_task) *longest -= std::chrono::ceil<Duration>(now - admitted_);
    return launcher;
}

void Peer::add_held_cores_to(ShareState& shares) const {
    for (const auto& [payer, cores] : cores_by_payer_)
        shares.balances_of(payer.first, payer.second).hold_cores(cores);
}

void Peer::credit_lent_cores(ShareState& shares) const {
    for (const HeldTask& task : lending_)
        shares.balances_of(task.payer.first, task.payer.second).charge({.cores = -task.size.cores});
}

void Peer::list_tasks(google::protobuf::RepeatedPtrField<wire::AttemptId>& attempts) const {
    for (const auto& [attempt, task] : held_) set_id(*attempts.Add(), attempt);
}

void Peer::judge(const wire::Result& result, const HeldTask& task, Clock::time_point now) {
    detectors_.at(std::nullopt).add_result(result, task.group_number, now);
    if (!is_shared()) return;
    const bool is_success = result.ending() == wire::EXITED && result.exit_code() == 0;
    // Most owners never fail, and need no detector.
    if (!is_success || detectors_.contains(task.payer.first))
        detectors_[task.payer.first].add_result(result, task.group_number, now);
}

void Peer::apply_report(const wire::Report& report, Clock::time_point now) {
    last_heard_ = now;
    prefetch_ = std::clamp(report.prefetch(), 0, limits::slots);
    if (report.leaving() || report.goodbye()) stop_assigning();
    const auto free_slot = [&](const wire::Result& result) {
        const std::optional<HeldTask> task = release(result.attempt());
        if (task) judge(result, *task, now);
        return task.has_value();
    };
    for (const wire::Result& result : report.results()) {
        free_slot(result);
        awaited_results_.erase(key_of(result.attempt()));
    }
    for (const wire::Result& ending : report.ended()) {
        if (free_slot(ending)) awaited_results_.insert(key_of(ending.attempt()));
    }
    for (const wire::AttemptId& attempt : report.returned()) release(attempt);
    for (const wire::Start& start : report.starts()) note_devices(start);
    is_paused_ = report.is_paused();
    lent_cores_ = 0;
    lending_.clear();
    // Anybody can write a launcher, so a task that is named twice must not count twice.
    std::set<AttemptKey> lenders;
    for (const wire::AttemptId& attempt : report.lending()) {
        const auto task = held_.find(key_of(attempt));
        if (task == held_.end() || !lenders.insert(task->first).second) continue;
        lent_cores_ += task->second.size.cores;
        lending_.push_back(task->second);
    }
    lent_cores_ = std::min(lent_cores_, used_.cores);
}

void Peer::note_devices(const wire::Start& start) {
    const auto exists = [&](int device) {
        return device >= 0 && device < offer_.node.named[gpu_resource] / whole_amount;
    };
    if (start.devices().empty() || !std::ranges::all_of(start.devices(), exists)) return;
    const auto entry = held_.find(key_of(start.attempt()));
    if (entry == held_.end()) return;
    HeldTask& task = entry->second;
    devices_.add(task.size, task.devices, -1);
    task.devices.assign(start.devices().begin(), start.devices().end());
    devices_.add(task.size, task.devices, 1);
}

void Peer::assign(const AttemptKey& attempt, int group_number, const std::string& owner,
                  const std::string& project, const Resources& resources) {
    const ResourceSet size = footprint(resources, offer_.node);
    const auto [entry, is_new] =
        held_.try_emplace(attempt, HeldTask{OwnerAndProject{owner, project}, size, group_number});
    if (!is_new) return;
    entry->second.devices = devices_.take(size, offer_.node);
    used_ += size;
    cores_by_payer_[entry->second.payer] += size.cores;
}

std::optional<Peer::HeldTask> Peer::release(const wire::AttemptId& attempt) {
    const auto entry = held_.extract(key_of(attempt));
    if (!entry) return std::nullopt;
    HeldTask& task = entry.mapped();
    used_ -= task.size;
    devices_.add(task.size, task.devices, -1);
    const auto cores = cores_by_payer_.find(task.payer);
    cores->second -= task.size.cores;
    if (cores->second == 0) cores_by_payer_.erase(cores);
    return std::move(task);
}

void Peer::prune_jobs(wire::Orders& orders) {
    constexpr std::size_t spare_jobs = 64;
    if (known_jobs_.size() <= held_.size() + spare_jobs) return;
    std::erase_if(known_jobs_, [&](JobId job) {
        const auto next = held_.lower_bound({.job = job});
        if (next != held_.end() && next->first.job == job) return false;
        orders.add_forget_jobs(number(job));
        return true;
    });
}

}  // namespace htcgrid::dispatcher
