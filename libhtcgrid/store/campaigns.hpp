// What the directors of campaigns report.
#pragma once

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/model/campaign_report.hpp"

namespace htcgrid::store {

void put_campaign(db::Connection& connection, const std::string& owner, JobId job,
                  const CampaignReport& report);

/// Nothing unless that job is a campaign's director, and has reported.
[[nodiscard]] std::optional<CampaignReport> find_campaign(db::Connection& connection,
                                                          const std::string& owner, JobId job);

}  // namespace htcgrid::store
