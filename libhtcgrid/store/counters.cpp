#include "libhtcgrid/store/counters.hpp"

#include "schemas/counters.sql.hpp"

namespace htcgrid::store {

void count_scheduler_error(db::Connection& connection, const std::string& site) {
    connection.send(sql::add_to_counter, "scheduler_errors", site, 1);
}

void count_rounds(db::Connection& connection, std::int64_t rounds, Duration time) {
    connection.send(sql::add_to_counter, "rounds", "", rounds);
    connection.send(sql::add_to_counter, "round_us", "", time);
}

MetricCounters read_counters(db::Connection& connection) {
    MetricCounters counters;
    for (db::Row row : connection.run(sql::read_counters)) {
        const auto name = row.next<std::string>();
        const auto label = row.next<std::string>();
        if (name == "attempts") row.read(counters.attempts[label]);
        if (name == "scheduler_errors") row.read(counters.scheduler_errors[label]);
        if (name == "rounds") row.read(counters.rounds);
        if (name == "round_us") row.read(counters.round_time);
    }
    return counters;
}

Duration measure_longest_wait(db::Connection& connection) {
    return connection.run(sql::measure_longest_wait).front().next<Duration>();
}

}  // namespace htcgrid::store
