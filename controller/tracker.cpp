#include "controller/tracker.hpp"

#include <algorithm>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::controller {
namespace {

using namespace std::chrono_literals;

constexpr Duration default_time_limit = 1h;

std::string base_end_reason(const PartitionInfo& partition, const BatchJob* job, bool has_log) {
    if (!partition.note.empty()) {
        const bool has_scheduler_reason =
            partition.has_failed && partition.joined > 0 && job != nullptr && !job->reason.empty();
        return has_scheduler_reason
                   ? fmt::format("{}; its batch job ended as {}", partition.note, job->reason)
                   : partition.note;
    }
    if (partition.handle.empty()) return "its submission was cut short, and made no batch job";
    if (job == nullptr && !partition.run_time && !has_log)
        return fmt::format(
            "batch job {} was accepted, but the scheduler no longer lists it and it has left no log",
            partition.handle);
    return fmt::format("batch job {} ended{}{}", partition.handle,
                       job == nullptr || job->reason.empty() ? "" : " as " + job->reason,
                       partition.joined == 0 ? " before any launcher connected" : "");
}

/// A site that says anything about the size of its partitions gets them in that size.
bool leaves_size_open(const SiteDefinition& site) {
    return site.nodes == 1 && !site.cores && !site.memory && site.offered().empty() &&
           !site.takes_whole_nodes && !site.is_shared && !site.omits("cores");
}

}  // namespace

SiteInfo resolve_site(const SiteDefinition& definition, const QueueDescription& queue) {
    const Duration longest = queue.time_limit.value_or(limits::time);
    if (definition.time > longest)
        refuse("time is {}, and the queue's limit is {}",
               format_duration(definition.time.value_or(Duration{})), format_duration(longest));
    if (queue.nodes && definition.nodes > *queue.nodes)
        refuse("nodes is {}, and the queue gives at most {}", definition.nodes, *queue.nodes);
    if (definition.nodes < queue.least_nodes)
        refuse("nodes is {}, and the queue takes no fewer than {}", definition.nodes, queue.least_nodes);
    if (queue.largest.cores > 0 && definition.cores > queue.largest.cores)
        refuse("cores is {}, and the queue's largest node has {}", definition.cores.value_or(0),
               queue.largest.cores);
    if (queue.largest.memory > 0 && definition.memory > queue.largest.memory)
        refuse("memory is {}, and the queue's largest node has {}",
               format_size(definition.memory.value_or(0)), format_size(queue.largest.memory));
    const int cores = definition.cores.value_or(std::min(queue.cores.value_or(1), limits::slots));
    // If the site uses only some of a node's cores, the memory that comes with them is unknown.
    std::int64_t memory = definition.memory.value_or(definition.cores ? 0 : queue.memory.value_or(0));
    if (memory == 0 && definition.traits().sends_files) memory = cores * default_memory_per_core;
    return {.name = definition.name,
            .node = {cores, memory, definition.offered()},
            .time_limit = definition.time.value_or(std::min(default_time_limit, longest)),
            .definition = definition,
            .max_nodes = definition.max_nodes ? definition.max_nodes : queue.nodes,
            .is_guessed = !definition.cores && !queue.cores && definition.traits().orders_unknown_nodes,
            .rules = {.least_nodes = queue.least_nodes,
                      .divides_nodes = queue.shares_nodes && leaves_size_open(definition),
                      .has_threads = queue.has_threads}};
}

ResourceSet observed_node_size(const SiteInfo& site, const PartitionInfo& partition) {
    ResourceSet node = site.node;
    if (!site.definition || partition.placement == Placement::own) return node;
    if (site.is_guessed) node.cores = std::max(node.cores, partition.largest_node.cores);
    if (!site.definition->memory) node.memory = std::max(node.memory, partition.largest_node.memory);
    return node;
}

const BatchJob* find_job(std::span<const BatchJob> jobs, const PartitionInfo& partition) {
    // A site's filter may have added to the name.
    auto job = std::ranges::find_if(jobs, [&](const BatchJob& listed) {
        return listed.handle == partition.handle && listed.name.find(partition.tag) != std::string::npos;
    });
    // The tag is random, so it is enough while the number is unknown, or is spelt otherwise in listings.
    if (job == jobs.end()) job = std::ranges::find(jobs, partition.tag, &BatchJob::name);
    return job == jobs.end() ? nullptr : &*job;
}

bool is_overdue(const PartitionInfo& partition) {
    return partition.launchers == 0 && partition.time_left.value_or(Duration{}) < -10min;
}

bool may_be_gone(const PartitionInfo& partition, int absences) {
    return absences >= 2 && partition.launchers == 0;
}

bool is_gone(const PartitionInfo& partition, const std::string& log_tail, Duration timeout) {
    const bool was_cancelled = partition.state == PartitionState::draining && !partition.handle.empty();
    return partition.run_time || !log_tail.empty() || was_cancelled || partition.since_submission > timeout;
}

bool has_confirmed_death(const PartitionInfo& partition, const BatchJob* job) {
    if (job == nullptr) return true;
    // A job of several nodes can outlive one that is cut off, and then end in the usual way without it.
    return !job->has_lost_node && (partition.nodes <= 1 || partition.silent_launchers == 0);
}

std::string end_reason(const PartitionInfo& partition, const BatchJob* job, const std::string& log_tail) {
    std::string reason = base_end_reason(partition, job, !log_tail.empty());
    constexpr std::string_view opening = "; its log ends: ";
    if (log_tail.empty() || reason.find(opening) != std::string::npos) return reason;
    return fmt::format("{}{}{}", reason, opening, log_tail);
}

}  // namespace htcgrid::controller
