// Interprets a scheduler's answers about a site and its partitions. It does no I/O.
#pragma once

#include <string>

#include "controller/drivers/driver.hpp"
#include "libhtcgrid/model/site.hpp"

namespace htcgrid::controller {

/// Returns the site with the gaps in its definition filled from its queue. Throws if the definition asks for
/// more than the queue has.
[[nodiscard]] SiteInfo resolve_site(const SiteDefinition& definition, const QueueDescription& queue);

/// Returns the size of the site's nodes, with what was unknown filled in from the partition's launchers.
[[nodiscard]] ResourceSet observed_node_size(const SiteInfo& site, const PartitionInfo& partition);

/// The partition's job in a listing, or null. A number alone proves nothing: schedulers give numbers out
/// again, and a restored database holds old ones.
[[nodiscard]] const BatchJob* find_job(std::span<const BatchJob> jobs, const PartitionInfo& partition);

/// Whether the partition must have ended by now, for when its scheduler cannot be asked.
[[nodiscard]] bool is_overdue(const PartitionInfo& partition);

/// Whether a partition that has been missing from so many listings in a row may be gone. One listing can be
/// wrong, and a connected launcher knows better than any.
[[nodiscard]] bool may_be_gone(const PartitionInfo& partition, int absences);

/// Decides about a partition that `may_be_gone`. A job that has left no trace may only be too new to be
/// listed, so it gets `timeout` to appear.
[[nodiscard]] bool is_gone(const PartitionInfo& partition, const std::string& log_tail, Duration timeout);

/// Whether the end of its batch job proves that its tasks are dead. `job` is as below.
[[nodiscard]] bool has_confirmed_death(const PartitionInfo& partition, const BatchJob* job);

/// Returns why the partition has ended. `job` is its last entry in a listing, or null.
[[nodiscard]] std::string end_reason(const PartitionInfo& partition, const BatchJob* job,
                                     const std::string& log_tail);

}  // namespace htcgrid::controller
