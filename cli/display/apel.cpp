#include "cli/display/apel.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::cli {

std::optional<std::string> format_apel_record(const JobRecord& record, const ApelSite& site) {
    if (!record.started || !record.ended) return std::nullopt;
    std::string text;
    // APEL splits a message at %% wherever that stands.
    const auto add = [&](std::string_view key, const auto& value) {
        const std::string shown = replace_all(printable(fmt::format("{}", value)), "%", "_");
        if (!shown.empty()) text += fmt::format("{}: {}\n", key, shown);
    };
    const auto in_epoch_seconds = [](Timestamp time) {
        return time.time_since_epoch() / std::chrono::seconds{1};
    };
    constexpr double hour = 3600;
    add("Site", site.listing.site);
    add("SubmitHost", fmt::format("{}:{}/htcgrid-{}", site.listing.host, site.listing.port, default_queue));
    add("MachineName", site.listing.host);
    add("LocalJobId", number(record.job));
    add("LocalUserId", record.user);
    add("GlobalUserName", record.subject);
    const bool is_organisations = std::ranges::count(site.listing.vos, record.project) > 0;
    add("VO", is_organisations ? record.project : record.group);
    // APEL multiplies these two, so the duration is that of all the job's tasks together.
    add("WallDuration", std::llround(record.core_hours * hour / static_cast<double>(record.cores)));
    add("Processors", record.cores);
    add("CpuDuration", std::llround(record.cpu_hours * hour));
    add("StartTime", in_epoch_seconds(std::min(*record.started, *record.ended)));
    add("EndTime", in_epoch_seconds(*record.ended));
    add("InfrastructureDescription", "APEL-htcgrid");
    add("InfrastructureType", record.subject.empty() ? "local" : "grid");
    add("MemoryReal", record.peak_memory / kibibyte);
    if (site.benchmark) {
        add("ServiceLevelType", site.benchmark->first);
        add("ServiceLevel", site.benchmark->second);
    }
    return text + "%%\n";
}

}  // namespace htcgrid::cli
