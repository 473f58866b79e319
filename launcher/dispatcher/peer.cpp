#include "launcher/dispatcher/peer.hpp"

#include <algorithm>

#include "libhtcgrid/base/limits.hpp"

namespace htcgrid::dispatcher {

Peer::Peer(const store::Admission& admission, Clock::time_point now)
    : session_{admission.session}, offer_{admission.offer}, admitted_{now}, last_heard_{now} {
    for (const store::HeldClaim& claim : admission.claims)
        assign(claim.attempt, claim.group_number, claim.owner, claim.resources);
    detector_.suspend_until(now + admission.quarantine_left);
}

AvailableLauncher Peer::availability(Clock::time_point now) const {
    AvailableLauncher launcher{.offer = offer_,
                               .used = used_,
                               .prefetch = prefetch_,
                               .avoided = detector_.avoided(now),
                               .devices = devices_};
    launcher.used.cores -= lent_cores_;
    if (auto& longest = launcher.offer.longest_task) *longest -= std::chrono::ceil<Duration>(now - admitted_);
    return launcher;
}

void Peer::add_usage_to(std::map<std::string, OwnerUsage>& owners) const {
    for (const auto& [owner, cores] : cores_by_owner_) owners[owner].cores += cores;
}

void Peer::apply_report(const wire::Report& report, Clock::time_point now) {
    last_heard_ = now;
    prefetch_ = std::clamp(report.prefetch(), 0, limits::slots);
    if (report.leaving() || report.goodbye()) stop_assigning();
    const auto free_slot = [&](const wire::Result& result) {
        const auto group_number = release(result.attempt());
        if (group_number) detector_.add_result(result, *group_number, now);
        return group_number.has_value();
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
    for (const wire::AttemptId& attempt : report.lending()) {
        if (const auto task = held_.find(key_of(attempt)); task != held_.end())
            lent_cores_ += task->second.size.cores;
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
                  const Resources& resources) {
    const ResourceSet size = footprint(resources, offer_.node);
    const auto [entry, is_new] = held_.try_emplace(attempt, HeldTask{owner, size, group_number});
    if (!is_new) return;
    entry->second.devices = devices_.take(size, offer_.node);
    used_ += size;
    cores_by_owner_[owner] += size.cores;
}

std::optional<int> Peer::release(const wire::AttemptId& attempt) {
    const auto entry = held_.extract(key_of(attempt));
    if (!entry) return std::nullopt;
    used_ -= entry.mapped().size;
    devices_.add(entry.mapped().size, entry.mapped().devices, -1);
    cores_by_owner_[entry.mapped().owner] -= entry.mapped().size.cores;
    return entry.mapped().group_number;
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
