#pragma once

#include <map>
#include <span>
#include <string>

#include "libhtcgrid/config/ticket.hpp"
#include "libhtcgrid/model/overview.hpp"

namespace htcgrid::controller {

/// A place to get partitions from. Each call throws Error if it fails, and is safe to repeat.
class Site {
public:
    Site() = default;
    Site(const Site&) = delete;
    Site& operator=(const Site&) = delete;
    virtual ~Site() = default;

    [[nodiscard]] virtual const SiteInfo& info() const = 0;

    /// Asks for an allocation that runs a launcher with this ticket on each node, and returns the
    /// site's own name for it. The partition is in the database before this is called.
    virtual std::string submit(const Ticket& ticket) = 0;

    /// Those of the partitions that are known to be gone, each with its last words. A failure means
    /// no news. A partition has no handle if we crashed while submitting it, so its id must find it.
    [[nodiscard]] virtual std::map<PartitionId, std::string> find_ended(
        std::span<const PartitionInfo> partitions) = 0;

    /// Asks it to end, and does not wait.
    virtual void cancel(const PartitionInfo& partition) = 0;

    /// Removes what an ended partition left behind.
    virtual void clean_up(PartitionId partition) = 0;
};

}  // namespace htcgrid::controller
