#include "workflow/campaign/messages.hpp"

#include <fmt/format.h>

#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::workflow::campaign {

std::string describe_places(const Leg& leg) {
    std::string text;
    for (const LegPlace& place : leg.places)
        text += fmt::format("{}{} {} at {}", text.empty() ? "" : ", ", place.component, place.processes,
                            place.site);
    return text;
}

std::string describe_progress(const CampaignReport& report) {
    return fmt::format("{} {} of {}", report.unit, report.progress, report.goal);
}

std::string describe_leg(const Leg& ended, const std::string& unit) {
    const std::string lead = fmt::format("Leg {} ({})", ended.number, describe_places(ended));
    if (ended.state == LegState::failed)
        return fmt::format("{} has failed: {}.", lead, printable(ended.note));
    return fmt::format("{} has reached {} {} in {}.", lead, unit, ended.reached.value_or(0),
                       format_duration(ended.ended.value_or(ended.started) - ended.started));
}

std::string describe_status(const CampaignReport& report) {
    std::string text = fmt::format("The campaign has saved {}, and ", describe_progress(report));
    if (!report.legs.empty() && report.legs.back().state <= LegState::running) {
        text +=
            fmt::format("runs leg {}: {}.", report.legs.back().number, describe_places(report.legs.back()));
    } else {
        text += "waits for an allocation.";
    }
    for (const CampaignQueue& queue : report.queues) {
        if (!queue.problem.empty()) {
            text += fmt::format(" At site {}: {}", quote(queue.site), queue.problem);
        } else if (!queue.is_running && queue.job) {
            text += fmt::format(" 'htcgrid why {}' explains the wait at site {}.",
                                static_cast<std::int64_t>(*queue.job), quote(queue.site));
        }
    }
    return text;
}

std::string describe_stop(const CampaignReport& report) {
    return fmt::format("The campaign was stopped at {}. Submit it again to go on.",
                       describe_progress(report));
}

}  // namespace htcgrid::workflow::campaign
