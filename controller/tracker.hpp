// What a scheduler's answers mean for a site and its partitions. No I/O.
#pragma once

#include <optional>
#include <string>

#include "controller/drivers/driver.hpp"
#include "libhtcgrid/model/site.hpp"

namespace htcgrid::controller {

/// The site as defined, with the gaps filled from its queue. Throws if it asks for more than that has.
[[nodiscard]] SiteInfo shape_site(const SiteDefinition& definition, const QueueShape& queue);

/// What is still unknown of a site's nodes is learnt from its launchers.
[[nodiscard]] Capacity node_as_seen(const SiteInfo& site, const PartitionInfo& partition);

/// The partition's job in a listing, or null. A number alone proves nothing: schedulers give numbers out
/// again, and a restored database holds old ones.
[[nodiscard]] const BatchJob* find_job(std::span<const BatchJob> jobs, const PartitionInfo& partition);

/// Whether it must be over, though its scheduler cannot be asked.
[[nodiscard]] bool is_overdue(const PartitionInfo& partition);

/// Whether a partition that has been missing from so many listings in a row may be gone. One listing can be
/// wrong, and a connected launcher knows better than any.
[[nodiscard]] bool may_be_gone(const PartitionInfo& partition, int absences);

/// For one that may be gone. A job that has left no trace may be one that the listing does not show yet.
[[nodiscard]] bool is_gone(const PartitionInfo& partition, const std::string& last_words, Duration patience);

/// Whether the end of its batch job proves that its tasks are dead. `job` is as below.
[[nodiscard]] bool has_confirmed_death(const PartitionInfo& partition, const BatchJob* job);

/// Why it has ended. `job` is its last entry in a listing, if it has one.
[[nodiscard]] std::string epitaph(const PartitionInfo& partition, const BatchJob* job,
                                  const std::string& last_words);

}  // namespace htcgrid::controller
