// A campaign in words.
#pragma once

#include "libhtcgrid/model/campaign_report.hpp"

namespace htcgrid::workflow::campaign {

/// "air 32 at north, sea 16 at south"
[[nodiscard]] std::string describe_places(const Leg& leg);
/// "day 120 of 3650"
[[nodiscard]] std::string describe_progress(const CampaignReport& report);

// These are sentences.
[[nodiscard]] std::string describe_leg(const Leg& ended, const std::string& unit);
[[nodiscard]] std::string describe_standing(const CampaignReport& report);
[[nodiscard]] std::string describe_stop(const CampaignReport& report);

}  // namespace htcgrid::workflow::campaign
