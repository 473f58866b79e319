// The messages that describe a campaign's state to its user.
#pragma once

#include "workflow/campaign_report.hpp"

namespace htcgrid::workflow::campaign {

/// Returns text such as "air 32 at north, sea 16 at south".
[[nodiscard]] std::string describe_places(const Leg& leg);
/// Returns text such as "day 120 of 3650".
[[nodiscard]] std::string describe_progress(const CampaignReport& report);

// These three return whole sentences.
[[nodiscard]] std::string describe_leg(const Leg& ended, const std::string& unit);
[[nodiscard]] std::string describe_status(const CampaignReport& report);
[[nodiscard]] std::string describe_stop(const CampaignReport& report);

}  // namespace htcgrid::workflow::campaign
