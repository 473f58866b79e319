// Translates an ARC job into htcgrid's job description. Nothing here does I/O.
#pragma once

#include <span>

#include "gram_adapter/arc/activity.hpp"
#include "libhtcgrid/model/site.hpp"

namespace htcgrid::arc {

/// The job has one task, and is held if its client has files to upload. `url` is the job's own. The sites are
/// needed only if it names a runtime environment or a platform.
[[nodiscard]] JobDescription translate(const Activity& activity, const std::string& url,
                                       std::span<const SiteInfo> sites);

/// Lists the names and versions of the runtime environments that a job may ask for.
[[nodiscard]] std::vector<std::pair<std::string, std::string>> runtime_environments(
    std::span<const SiteInfo> sites);

}  // namespace htcgrid::arc
