#include "libhtcgrid/store/forecasts.hpp"

#include "schemas/forecast.sql.hpp"

namespace htcgrid::store {

void add_waits(db::Connection& connection, std::span<SiteInfo> sites) {
    for (SiteInfo& site : sites) {
        if (!site.definition) continue;
        for (db::Row row : connection.run(sql::read_waits, site.name, wait_history_size)) {
            QueueWait& wait = site.waits.emplace_back();
            row.read(wait.nodes, wait.time_limit, wait.length, wait.age, wait.has_started);
        }
        if (!site.waits.empty()) site.predicted_wait = forecast(site, {}, {}).wait;
    }
}

void add_run_time_estimates(db::Connection& connection, std::span<CapacityNeed> needs) {
    if (needs.empty()) return;
    std::map<std::pair<std::string, std::string>, RunTimesBySite> by_program_and_owner;
    for (db::Row row :
         connection.run(sql::read_run_time_estimates, db::column(needs, &CapacityNeed::program))) {
        std::pair<std::string, std::string> key;
        std::string site;
        row.read(key.first, key.second, site);
        row.read(by_program_and_owner[key][site]);
    }
    for (CapacityNeed& need : needs) need.run_times = by_program_and_owner[{need.program, need.demand.owner}];
}

void record_run_time_estimates(db::Connection& connection, std::optional<Timestamp>& recorded_until) {
    if (const auto reached = connection.run(sql::record_run_time_estimates, recorded_until)
                                 .front()
                                 .next<std::optional<Timestamp>>())
        recorded_until = reached;
}

}  // namespace htcgrid::store
