// The interface behind which a site starts, watches and ends its partitions. BatchSite serves every batch
// scheduler, through its driver, and LocalSite serves this machine.
#pragma once

#include <span>

#include "libhtcgrid/model/site_snapshot.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::controller {

class SiteManager {
public:
    SiteManager() = default;
    SiteManager(const SiteManager&) = delete;
    SiteManager& operator=(const SiteManager&) = delete;
    virtual ~SiteManager() = default;

    /// Whether it was made for the site as that is defined now. Otherwise the controller replaces it.
    [[nodiscard]] virtual bool is_current(const SiteInfo& site) const = 0;

    /// The leading controller calls this after each plan. It must not wait for the site.
    virtual void reconcile(store::Database& database, const SiteInfo& site, const SiteSnapshot& snapshot,
                           std::span<const CapacityNeed> needs) = 0;

    /// From now on a draining partition is ended even while it has tasks.
    virtual void shut_down() = 0;
};

}  // namespace htcgrid::controller
