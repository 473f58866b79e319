#include "infoprovider/queues.hpp"

#include <algorithm>

#include "libhtcgrid/base/text.hpp"

namespace htcgrid::info {
namespace {

/// An empty `site` stands for all.
bool covers(const std::string& site, const std::string& other) {
    return site.empty() || site == other;
}

void add_sites(QueueLoad& queue, const std::string& site, std::span<const SiteInfo> sites) {
    bool is_unlimited = false;
    for (const SiteInfo& one : sites) {
        if (!covers(site, one.name) || (site.empty() && one.is_reserved)) continue;
        if (one.node.cores > queue.node.cores) queue.node = one.node;
        if (!one.time_limit) is_unlimited = true;
        queue.time_limit = std::max(queue.time_limit, one.longest_task());
    }
    if (is_unlimited) queue.time_limit.reset();
}

void add_partitions(QueueLoad& queue, const std::string& site, std::span<const PartitionInfo> partitions) {
    for (const PartitionInfo& partition : partitions) {
        const bool is_set_apart = partition.site == local_site && partition.group.is_reserved;
        if (!covers(site, partition.site) || (site.empty() && is_set_apart)) continue;
        ++(partition.state < PartitionState::running ? queue.queued_partitions : queue.running_partitions);
        // The idle cores of a draining partition will take no task.
        const bool is_draining = partition.state == PartitionState::draining;
        queue.slots.total +=
            is_draining ? partition.used.cores : partition.capacity.cores - partition.drained_free_cores;
        queue.slots.busy += partition.used.cores;
    }
    queue.slots.free = queue.slots.total - queue.slots.busy;
    if (queue.slots.total > 0) queue.utilisation = static_cast<double>(queue.slots.busy) / queue.slots.total;
}

/// Tasks that name no site count towards every site.
void add_work(QueueLoad& queue, const std::string& site, std::span<const SiteWork> work) {
    std::int64_t wanted_cores = 0;
    Duration time_to_clear{};
    for (const SiteWork& site_work : work) {
        if (!site.empty() && !site_work.site.empty() && !names_site(site_work.site, site)) continue;
        queue.running += site_work.running;
        queue.waiting += site_work.ready;
        queue.blocked += site_work.blocked;
        wanted_cores += site_work.ready_cores;
        time_to_clear += site_work.ready_core_time / std::max(queue.slots.total, 1);
    }
    if (queue.slots.total > 0)
        queue.estimated_wait = wanted_cores < queue.slots.free ? Duration{} : time_to_clear;
}

QueueLoad measure(const std::string& site, const Overview& view, std::span<const SiteWork> work) {
    QueueLoad queue{.name = site.empty() ? std::string{default_queue} : site};
    add_sites(queue, site, view.sites);
    add_partitions(queue, site, view.partitions);
    add_work(queue, site, work);
    const auto serves = [&](const SiteInfo& one) { return covers(site, one.name) && !one.is_drained; };
    if (view.is_drained || (!view.sites.empty() && std::ranges::none_of(view.sites, serves))) {
        queue.serving = ServingState::draining;
        queue.estimated_wait.reset();
    }
    return queue;
}

}  // namespace

std::vector<QueueLoad> measure_queues(const Overview& view, std::span<const SiteWork> work) {
    std::vector<QueueLoad> queues{measure("", view, work)};
    for (const SiteInfo& site : view.sites) {
        if (view.sites.size() > 1) queues.push_back(measure(site.name, view, work));
    }
    return queues;
}

Load with_organisations(Load load, const std::map<std::string, std::vector<SiteWork>>& work) {
    for (const auto& [name, of_project] : work) {
        // LDAP takes two names that differ only in letter case for one.
        std::erase_if(load.listing.vos,
                      [&, &own = name](const std::string& vo) { return lower_case(vo) == lower_case(own); });
        load.listing.vos.push_back(name);
        for (QueueLoad& queue : load.queues) {
            QueueLoad own;
            add_work(own, &queue == load.queues.data() ? "" : queue.name, of_project);
            queue.organisations.push_back({name, own.running, own.waiting, own.blocked});
        }
    }
    return load;
}

QueueLoad as_seen_by(QueueLoad queue, const std::string& organisation) {
    const auto own = std::ranges::find(queue.organisations, organisation, &OrganisationLoad::name);
    if (own == queue.organisations.end()) return queue;
    queue.running = own->running;
    queue.waiting = own->waiting;
    queue.blocked = own->blocked;
    return queue;
}

Load with_closure(Load load) {
    for (QueueLoad& queue : load.queues) queue.serving = ServingState::closed;
    return load;
}

Load with_outages(Load load, std::vector<Outage> outages) {
    if (outages.empty()) return load;
    load.is_up = false;
    load.outages = std::move(outages);
    for (QueueLoad& queue : load.queues) {
        queue.slots = {.total = queue.slots.busy, .busy = queue.slots.busy};
        queue.utilisation = queue.slots.busy > 0 ? 1 : 0;
        queue.estimated_wait.reset();
    }
    return load;
}

Load as_closed(Load last, Timestamp now) {
    last.outages.clear();
    last.is_up = false;
    last.at = now;
    if (last.queues.empty()) last.queues.push_back({.name = std::string{default_queue}});
    for (QueueLoad& queue : last.queues)
        queue = {.name = queue.name, .time_limit = queue.time_limit, .node = queue.node};
    return last;
}

}  // namespace htcgrid::info
