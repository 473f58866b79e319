#include "libhtcgrid/store/job_reports.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/store/status.hpp"
#include "schemas/job_reports.sql.hpp"

namespace htcgrid::store {

void put_job_report(db::Connection& connection, const std::string& owner, JobId job,
                    const std::string& report) {
    constexpr std::int64_t largest = 8 * mebibyte;
    static_cast<void>(job_status(connection, owner, job));
    if (std::ssize(report) > largest)
        fail(ErrorKind::too_large, "the limit for a job's report is {}", format_size(largest));
    connection.run(sql::put_job_report, job, report);
}

std::optional<std::string> find_job_report(db::Connection& connection, const std::string& owner, JobId job) {
    static_cast<void>(job_status(connection, owner, job));
    const db::Rows rows = connection.run(sql::read_job_report, job);
    return rows.empty() ? std::nullopt : std::optional{rows.front().next<std::string>()};
}

}  // namespace htcgrid::store
