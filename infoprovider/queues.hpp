// Computes how busy the gateway is. Every output format only presents this result.
#pragma once

#include <span>
#include <vector>

#include "libhtcgrid/model/overview.hpp"

namespace htcgrid::info {

/// Returns the queue `default`, which is the whole gateway, and one queue for each site if there are several.
[[nodiscard]] std::vector<QueueLoad> measure_queues(const Overview& view, std::span<const SiteWork> work);

/// Marks every queue as closed to new jobs.
[[nodiscard]] Load with_closure(Load load);

/// During an outage the gateway is not up, no slot counts as free, and no wait can be estimated.
[[nodiscard]] Load with_outages(Load load, std::vector<Outage> outages);

/// Returns the same queues marked as closed, for a gateway that does not answer.
[[nodiscard]] Load as_closed(Load last, Timestamp now);

/// Adds the figures of each organisation, whose tasks are those of the project with its name.
[[nodiscard]] Load with_organisations(Load load, const std::map<std::string, std::vector<SiteWork>>& work);
/// Returns the queue with that organisation's tasks alone. One that has no project is shown all tasks.
[[nodiscard]] QueueLoad as_seen_by(QueueLoad queue, const std::string& organisation);

}  // namespace htcgrid::info
