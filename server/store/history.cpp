#include "server/store/history.hpp"

#include "libhtcgrid/base/units.hpp"
#include "schemas/history.sql.hpp"

namespace htcgrid::store {

bool sample_load(db::Connection& connection, Duration least) {
    const db::Rows rows = connection.run(sql::add_load_sample, least, Duration{longest_history});
    return rows.empty() || rows.front().next<bool>();
}

std::vector<LoadSample> read_load_samples(db::Connection& connection, Duration within) {
    std::vector<LoadSample> samples;
    for (db::Row row : connection.run(sql::read_load_samples, within)) {
        LoadSample& sample = samples.emplace_back();
        row.read(sample.began, sample.ended);
        sample.slot_seconds = in_seconds(row.next<Duration>());
        sample.busy_seconds = in_seconds(row.next<Duration>());
        row.read(sample.tasks);
    }
    return samples;
}

}  // namespace htcgrid::store
