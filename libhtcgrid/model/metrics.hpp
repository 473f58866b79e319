// The figures by which a site watches its gateway, beside the load. They name no user and no job.
#pragma once

#include <map>
#include <optional>
#include <string>

#include <htcgrid/job.hpp>

namespace htcgrid {

/// These only ever grow.
struct MetricCounters {
    std::map<std::string, std::int64_t> attempts;          ///< The keys are "done" and the reasons.
    std::map<std::string, std::int64_t> scheduler_errors;  ///< The keys are sites.
    std::int64_t rounds = 0;                               ///< The rounds that have recorded reports.
    Duration round_time{};
};

struct Metrics {
    std::map<std::string, int> working_copies;  ///< The keys are roles.
    std::map<std::string, bool> has_problem;    ///< The keys are batch sites.
    MetricCounters counters;
    Duration longest_wait{};
    std::int64_t database_bytes = 0;
    std::optional<std::int64_t> store_disk_bytes;
    std::optional<std::int64_t> store_free_bytes;
    /// When the first certificate or revocation list of each kind expires.
    std::map<std::string, Timestamp> expiries;
};

}  // namespace htcgrid
