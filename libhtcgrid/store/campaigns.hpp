// Stores the reports that the directors of campaigns send.
#pragma once

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/model/campaign_report.hpp"

namespace htcgrid::store {

void put_campaign(db::Connection& connection, const std::string& owner, JobId job,
                  const CampaignReport& report);

/// Returns nothing unless the job is a campaign's director and has sent a report.
[[nodiscard]] std::optional<CampaignReport> find_campaign(db::Connection& connection,
                                                          const std::string& owner, JobId job);

}  // namespace htcgrid::store
