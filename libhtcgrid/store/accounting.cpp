#include "libhtcgrid/store/accounting.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/site.hpp"
#include "schemas/accounting.sql.hpp"

namespace htcgrid::store {
namespace {

struct RecordPosition {
    std::optional<Timestamp> ended;  // It is absent among the jobs that have not ended.
    JobId job{-1};
    int number = 0;
};

std::string format_position(const RecordPosition& position) {
    return fmt::format("{}/{}/{}", db::to_text(position.ended).value_or(""), number(position.job),
                       position.number);
}

RecordPosition parse_position(std::string_view text) {
    const std::vector<std::string_view> parts = split(text, '/');
    const auto job = parts.size() == 3 ? to_integer<std::int64_t>(parts[1]) : std::nullopt;
    if (!job) refuse("'after' must be the 'next' of the page before");
    RecordPosition position{.job = JobId{*job}, .number = to_integer<int>(parts[2]).value_or(0)};
    if (const auto ended = to_integer<std::int64_t>(parts[0]))
        position.ended = Timestamp{std::clamp<Duration>(Duration{*ended}, {}, std::chrono::years{9000})};
    return position;
}

}  // namespace

api::AccountingPage read_job_records(db::Connection& connection, const api::AccountingQuery& query) {
    RecordPosition position =
        query.after ? parse_position(*query.after) : RecordPosition{query.since.value_or(Timestamp{})};
    api::AccountingPage page;
    for (db::Row row : connection.run(
             sql::read_job_records, position.ended, position.job, position.number, query.until,
             query.user ? std::optional{printable(*query.user)} : std::nullopt, limits::page_rows)) {
        JobRecord& record = page.records.emplace_back();
        row.read(record.job, position.number, record.user, record.group, record.project, record.subject,
                 record.name, record.cores, record.submitted, record.started, record.ended, record.state,
                 record.tasks);
        for (double* const hours : {&record.core_hours, &record.cpu_hours})
            *hours = core_hours(row.next<std::int64_t>(), std::chrono::milliseconds{1});
        row.read(record.peak_memory);
        position.ended = record.ended;
        position.job = record.job;
    }
    if (std::ssize(page.records) == limits::page_rows) page.next = format_position(position);
    return page;
}

}  // namespace htcgrid::store
