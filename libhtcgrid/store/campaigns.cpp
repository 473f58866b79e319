#include "libhtcgrid/store/campaigns.hpp"

#include "libhtcgrid/api/json.hpp"
#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/units.hpp"
#include "libhtcgrid/store/status.hpp"
#include "schemas/campaigns.sql.hpp"

namespace htcgrid::store {

void put_campaign(db::Connection& connection, const std::string& owner, JobId job,
                  const CampaignReport& report) {
    constexpr std::int64_t largest = 8 * mebibyte;
    static_cast<void>(job_status(connection, owner, job));
    const std::string text = api::to_json(report);
    if (std::ssize(text) > largest)
        fail(ErrorKind::too_large, "the limit for a campaign's report is {}", format_size(largest));
    connection.run(sql::put_campaign, job, text);
}

std::optional<CampaignReport> find_campaign(db::Connection& connection, const std::string& owner, JobId job) {
    static_cast<void>(job_status(connection, owner, job));
    const db::Rows rows = connection.run(sql::read_campaign, job);
    if (rows.empty()) return std::nullopt;
    return api::parse_reply<CampaignReport>(rows.front().next<std::string_view>());
}

}  // namespace htcgrid::store
