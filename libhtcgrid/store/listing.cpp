#include "libhtcgrid/store/listing.hpp"

#include <algorithm>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/spec_codec.hpp"
#include "libhtcgrid/store/status.hpp"
#include "schemas/listing.sql.hpp"

namespace htcgrid::store {
namespace {

/// One more row than fits is read, to learn where the next reply starts.
constexpr int rows_to_read = limits::listing_rows + 1;

struct ListingRow {
    JobId job{};
    api::ListedTasks tasks;
    bool has_started = false;
};

template <class T>
void sort_uniquely(std::vector<T>& values) {
    std::ranges::sort(values);
    values.erase(std::ranges::unique(values).begin(), values.end());
}

std::vector<JobId> find_listed_jobs(db::Connection& connection, const std::string& owner,
                                    const api::ListingRequest& request, JobId from) {
    const db::Parameter names = db::column(request.names);
    if (!request.jobs.empty()) {
        return connection
            .run(sql::find_named_listed_jobs, owner, from, names, request.ended_within, rows_to_read,
                 db::column(request.jobs))
            .first_column<JobId>();
    }
    if (std::ranges::none_of(request.states, has_ended))
        return connection.run(sql::find_unfinished_listed_jobs, owner, from, names, rows_to_read)
            .first_column<JobId>();
    return connection.run(sql::find_listed_jobs, owner, from, names, request.ended_within, rows_to_read)
        .first_column<JobId>();
}

std::vector<ListingRow> read_listing_rows(db::Connection& connection, std::span<const JobId> jobs,
                                          std::span<const TaskState> states, TaskIndex from) {
    std::vector<ListingRow> rows;
    for (db::Row row :
         connection.run(sql::read_listed_spans, db::column(jobs), db::column(states), from, rows_to_read)) {
        ListingRow span;
        IndexRange& indices = span.tasks.indices;
        row.read(span.job, indices.first, indices.last, indices.step, span.tasks.state, span.tasks.reason);
        span.has_started = row.next<int>() > 0;
        const IndexRange listed =
            span.job == jobs.front() ? clip(indices, from, highest_index).value_or(indices) : indices;
        const std::int64_t count = span.has_started ? size_of(listed) : 1;
        for (std::int64_t position = 0; position < count && std::ssize(rows) < rows_to_read; ++position) {
            indices = span.has_started ? only(index_at(listed, position)) : listed;
            rows.push_back(span);
        }
    }
    return rows;
}

void add_newest_attempts(db::Connection& connection, std::vector<ListingRow>& rows) {
    std::vector<ListingRow*> started;
    for (ListingRow& row : rows) {
        if (row.has_started) started.push_back(&row);
    }
    for (db::Row row : connection.run(
             sql::read_listed_attempts, db::column(started, &ListingRow::job),
             db::column(started, [](const ListingRow* one) { return one->tasks.indices.first; }))) {
        ListingRow& listed = *started.at(row.next<std::size_t>() - 1);
        listed.tasks.attempt = read_attempt(row);
    }
}

std::vector<api::ListedJob> group_by_job(db::Connection& connection, const std::string& owner,
                                         std::vector<ListingRow> rows) {
    std::vector<JobId> ids;
    std::vector<api::ListedJob> jobs;
    for (ListingRow& row : rows) {
        if (ids.empty() || ids.back() != row.job) {
            ids.push_back(row.job);
            jobs.emplace_back();
        }
        jobs.back().tasks.push_back(std::move(row.tasks));
    }
    std::vector<JobStatus> statuses = job_statuses(connection, owner, ids);
    for (std::size_t position = 0; db::Row row : connection.run(sql::read_listed_specs, db::column(ids))) {
        api::ListedJob& job = jobs.at(position);
        job.status = std::move(statuses.at(position++));
        SharedSpec shared = decode_shared_spec(row.next<std::string_view>(), "");
        row.read(job.max_running);
        job.has_one_task = shared.has_one_task && !shared.is_array;
        job.site = shared.defaults.site.value_or("");
        job.directory = shared.defaults.directory.value_or("");
        job.labels = std::move(shared.labels);
    }
    return jobs;
}

}  // namespace

api::Listing listing(db::Connection& connection, const std::string& owner, api::ListingRequest request) {
    for (const std::string& name : request.names) {
        if (!is_utf8(name) || name.find('\0') != std::string::npos)
            refuse("{} cannot be a job's name", quote(name));
    }
    if (request.states.empty()) request.states = {every_state.begin(), every_state.end()};
    sort_uniquely(request.states);
    sort_uniquely(request.jobs);
    const Target from = request.from.value_or(Target{});
    api::Listing page;
    connection.read_consistently([&] {
        std::vector<JobId> jobs = find_listed_jobs(connection, owner, request, from.job);
        if (jobs.empty()) return;
        if (std::ssize(jobs) == rows_to_read) {
            page.next = Target{jobs.back()};
            jobs.pop_back();
        }
        std::vector<ListingRow> rows = read_listing_rows(
            connection, jobs, request.states, jobs.front() == from.job ? from.index.value_or(0) : 0);
        if (std::ssize(rows) == rows_to_read) {
            page.next = Target{rows.back().job, rows.back().tasks.indices.first};
            rows.pop_back();
        }
        add_newest_attempts(connection, rows);
        page.jobs = group_by_job(connection, owner, std::move(rows));
    });
    return page;
}

}  // namespace htcgrid::store
