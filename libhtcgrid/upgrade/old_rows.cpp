#include "libhtcgrid/upgrade/old_rows.hpp"

#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/store/sealing.hpp"
#include "libhtcgrid/store/specs.hpp"
#include "libhtcgrid/upgrade/old_forms.hpp"
#include "schemas/upgrade.sql.hpp"

namespace htcgrid::upgrade {
namespace {

/// A row may have a mebibyte or more.
constexpr int rows_at_once = 200;

/// Schema 10 kept a message's secret fields in its field `sealed`.
template <class Message>
Message parse_old(const std::string& bytes) {
    Message message;
    message.ParseFromString(bytes);
    if (!message.sealed().empty())
        message.MergeFromString(store::open_bytes(message.sealed(), "a stored job"));
    return message;
}

/// A node that had written the plan of its child job keeps it, if that is yet to be submitted.
void convert_child_jobs(db::Connection& connection, JobId job, const std::vector<TaskIndex>& nodes) {
    if (nodes.empty()) return;
    std::map<std::pair<TaskIndex, int>, std::string> plans;
    for (db::Row row : connection.run(sql::take_old_child_specs, job, db::column(nodes))) {
        std::pair<TaskIndex, int> attempt;
        std::string chunk;
        row.read(attempt.first, attempt.second, chunk);
        plans[attempt] += store::try_open_bytes(chunk).value_or(chunk);
    }
    for (const auto& [attempt, bytes] : plans) {
        schema9::Plan plan;
        plan.ParseFromString(bytes);
        connection.run(sql::add_child_spec, job, attempt.first, attempt.second,
                       db::bytea(store::seal_bytes(api::to_json(converted_child_job(plan)))));
    }
}

void convert_tasks(db::Connection& connection, JobId job, SharedSpec& shared) {
    store::DetailWriter writer{connection, job};
    for (TaskIndex last = -1;; writer.flush()) {
        const db::Rows rows = connection.run(sql::take_old_details, job, last, rows_at_once);
        if (rows.empty()) return;
        std::vector<TaskIndex> with_retries;
        std::vector<int> retries;
        std::vector<TaskIndex> with_wrappers;
        for (db::Row row : rows) {
            const auto index = row.next<TaskIndex>();
            last = std::max(last, index);
            const auto detail = parse_old<schema9::TaskDetail>(row.next<std::string>());
            if (is_only_a_line(detail)) {
                writer.add_line(index, detail.line());
                continue;
            }
            TaskSpec task = converted_task(detail);
            row.read(task.version);
            if (detail.has_step()) use_workflow_conventions(shared);
            if (task.wrapper) with_wrappers.push_back(index);
            if (task.retries) {
                with_retries.push_back(index);
                retries.push_back(*task.retries);
            }
            writer.add(index, std::move(task));
        }
        connection.send(sql::set_task_retries, job, db::column(with_retries), db::column(retries));
        convert_child_jobs(connection, job, with_wrappers);
    }
}

void convert_jobs(db::Connection& connection) {
    std::vector<JobId> jobs;
    std::vector<EncodedSharedSpec> specs;
    for (db::Row row : connection.run(sql::take_unconverted_jobs, rows_at_once)) {
        jobs.push_back(row.next<JobId>());
        const auto command = parse_old<schema9::Command>(row.next<std::string>());
        JobDescription columns;
        bool has_one_task = false;
        bool has_details = false;
        row.read(has_one_task, has_details, columns.priority, columns.site, columns.retries);
        SharedSpec shared = converted_job(command, std::move(columns));
        shared.has_one_task = has_one_task;
        if (has_details) convert_tasks(connection, jobs.back(), shared);
        specs.push_back(store::stored_form(std::move(shared)));
    }
    connection.run(sql::replace_job_specs, db::column(jobs),
                   db::bytea_column(specs, &EncodedSharedSpec::options),
                   db::bytea_column(specs, &EncodedSharedSpec::secrets));
}

void seal_grid_descriptions(db::Connection& connection) {
    for (db::Row row : connection.run(sql::lock_unsealed_descriptions, rows_at_once)) {
        const auto id = row.next<std::int64_t>();
        connection.run(sql::replace_description, id,
                       db::bytea(store::seal_bytes(row.next<std::string_view>())));
    }
}

}  // namespace

bool convert_some_old_rows(db::Connection& connection) {
    if (!connection.run(sql::has_old_rows).front().next<bool>()) return false;
    connection.transact([&] {
        convert_jobs(connection);
        seal_grid_descriptions(connection);
    });
    return true;
}

}  // namespace htcgrid::upgrade
