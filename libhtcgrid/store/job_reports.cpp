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
    check_own_job(connection, owner, job);
    if (std::ssize(report) > largest)
        fail(ErrorKind::too_large, "the limit for a job's report is {}", format_size(largest));
    connection.run(sql::put_job_report, job, report);
}

std::optional<std::string> find_job_report(db::Connection& connection, const std::string& owner, JobId job) {
    check_own_job(connection, owner, job);
    const db::Rows rows = connection.run(sql::read_job_report, job);
    return rows.empty() ? std::nullopt : std::optional{rows.front().next<std::string>()};
}

void put_job_progress(db::Connection& connection, const std::string& owner, JobId job,
                      const api::ProgressReport& report) {
    check_own_job(connection, owner, job);
    if (std::ssize(report.unit) > limits::label_bytes)
        fail(ErrorKind::too_large, "the limit for a unit is {} bytes", limits::label_bytes);
    if (report.done < 0 || report.total < 0 || report.failed < 0 ||
        report.pace.value_or(Duration{}) < Duration{})
        refuse("the figures of a job's progress cannot be negative");
    connection.run(sql::put_job_progress, job, printable(report.unit), report.done, report.total,
                   report.failed, report.pace);
    // Each statement locks one job, so that none can deadlock with a dispatcher.
    for (const JobId earlier : report.earlier_jobs)
        connection.run(sql::make_part_of_job, job, earlier, owner);
}

}  // namespace htcgrid::store
