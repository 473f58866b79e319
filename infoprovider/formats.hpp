// Writes the gateway's load in the format of each information system. docs/grid/gateway.md says what the
// figures mean.
#pragma once

#include <array>
#include <string>

#include "libhtcgrid/base/names.hpp"
#include "libhtcgrid/model/load.hpp"
#include "libhtcgrid/model/metrics.hpp"

namespace htcgrid::info {

enum class Format { glue1, glue2, mds, prometheus };

[[nodiscard]] std::string format_load(const Load& load, Format format);

/// LDIF for a resource BDII.
[[nodiscard]] std::string glue1_ldif(const Load& load);
[[nodiscard]] std::string glue2_ldif(const Load& load);

struct ArcListing {
    std::string url;
    std::vector<std::pair<std::string, std::string>> environments;  ///< Their names and versions.
    std::optional<Duration> job_lifetime;                           ///< How long a job is kept after its end.
};

/// GLUE 2 in XML, as ARC's clients read it before they submit.
[[nodiscard]] std::string glue2_xml(const Load& load, const ArcListing& listing);

/// What the scheduler provider of MDS4 prints.
[[nodiscard]] std::string mds_scheduler_document(const Load& load);
/// The resource property ce:GLUECE.
[[nodiscard]] std::string mds_computing_elements(const Load& load);

[[nodiscard]] std::string prometheus_metrics(const Load& load);
/// These follow the load at /metrics.
[[nodiscard]] std::string prometheus_metrics(const Metrics& metrics);
/// This is all that /metrics has if the database does not answer.
[[nodiscard]] std::string prometheus_database_state(bool is_up);

}  // namespace htcgrid::info

template <>
struct htcgrid::Names<htcgrid::info::Format> {
    static constexpr std::array words{"glue1", "glue2", "mds", "prometheus"};
};
