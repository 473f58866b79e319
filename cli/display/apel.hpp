// Job records in version 0.3 of the message format of APEL, which collects the accounting of EGI and WLCG.
#pragma once

#include "libhtcgrid/model/job_record.hpp"
#include "libhtcgrid/model/load.hpp"

namespace htcgrid::cli {

inline constexpr std::string_view apel_heading = "APEL-individual-job-message: v0.3\n";

struct ApelSite {
    GatewayListing listing;
    std::optional<std::pair<std::string, double>> benchmark;
};

/// Returns nothing for a job that has not ended or has never started, since APEL requires both times.
[[nodiscard]] std::optional<std::string> format_apel_record(const JobRecord& record, const ApelSite& site);

}  // namespace htcgrid::cli
