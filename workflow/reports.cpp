#include "workflow/reports.hpp"

#include "libhtcgrid/json/fields.hpp"
#include "libhtcgrid/json/json_definitions.hpp"
#include "workflow/campaign_report.hpp"

namespace htcgrid {

BOOST_DESCRIBE_STRUCT(LegPlace, (), (component, site, processes, job))
BOOST_DESCRIBE_STRUCT(Leg, (), (number, state, started, stops, ended, from, reached, places, note))
BOOST_DESCRIBE_STRUCT(CampaignQueue, (), (site, processors, job, is_running, problem))
BOOST_DESCRIBE_STRUCT(CampaignReport, (), (id, job, note, unit, progress, goal, failures, queues, legs))

namespace api {
BOOST_DESCRIBE_STRUCT(ClusterInfo, (), (id, recipe, site, nodes, is_ready, time_left, environment))
BOOST_DESCRIBE_STRUCT(ClusterList, (), (clusters))
BOOST_DESCRIBE_STRUCT(FailedShard, (), (shard, first_record, last_record, cause, task))
BOOST_DESCRIBE_STRUCT(FarmStatus, (), (state, counts, counted, records, output_bytes, jobs, failures))
BOOST_DESCRIBE_STRUCT(ComponentPlace, (), (name, site, nodes, processes))
BOOST_DESCRIBE_STRUCT(LayoutReport, (), (components))
}  // namespace api

template <>
inline constexpr const char* json_name<&CampaignQueue::is_running> = "running";
template <>
inline constexpr const char* json_name<&api::ClusterInfo::is_ready> = "ready";

}  // namespace htcgrid

namespace htcgrid::api {

template std::string to_json(const CampaignReport&);
template std::string to_json(const ClusterInfo&);
template std::string to_json(const ClusterList&);
template std::string to_json(const FarmStatus&);
template std::string to_json(const LayoutReport&);
template CampaignReport parse_request(std::string);
template CampaignReport parse_reply(std::string_view);

}  // namespace htcgrid::api
