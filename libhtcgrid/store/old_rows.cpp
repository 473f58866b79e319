#include "libhtcgrid/store/old_rows.hpp"

#include "libhtcgrid/store/sealing.hpp"
#include "schemas/sealing.sql.hpp"

namespace htcgrid::store {
namespace {

/// A row may have a mebibyte or more.
constexpr int old_rows_at_once = 200;

void seal_old_child_specs(db::Connection& connection, JobId job, const std::vector<TaskIndex>& nodes) {
    for (db::Row row : connection.run(sql::read_child_spec_chunks, job, db::column(nodes))) {
        TaskIndex index = 0;
        int attempt = 0;
        std::int64_t offset = 0;
        row.read(index, attempt, offset);
        connection.run(sql::replace_child_spec_chunk, job, index, attempt, offset,
                       db::bytea(seal_bytes(row.next<std::string_view>())));
    }
}

void seal_old_steps(db::Connection& connection, JobId job) {
    for (TaskIndex last = -1;;) {
        std::vector<TaskIndex> indices;
        std::vector<TaskIndex> with_child_jobs;
        std::vector<std::string> details;
        for (db::Row row : connection.run(sql::read_details_after, job, last, old_rows_at_once)) {
            indices.push_back(row.next<TaskIndex>());
            wire::TaskDetail detail;
            detail.ParseFromString(row.next<std::string>());
            if (writes_only_child_spec(detail)) with_child_jobs.push_back(indices.back());
            seal_step(detail);
            details.push_back(detail.SerializeAsString());
        }
        if (indices.empty()) return;
        connection.run(sql::replace_details, job, db::column(indices),
                       db::bytea_column(details, std::identity{}));
        seal_old_child_specs(connection, job, with_child_jobs);
        last = indices.back();
    }
}

void seal_old_jobs(db::Connection& connection) {
    std::vector<JobId> jobs;
    std::vector<std::string> commands;
    for (db::Row row : connection.run(sql::take_unsealed_jobs, old_rows_at_once)) {
        jobs.push_back(row.next<JobId>());
        wire::Command command;
        command.ParseFromString(row.next<std::string>());
        if (const bool has_steps = row.next<bool>(); has_steps) seal_old_steps(connection, jobs.back());
        commands.push_back(stored_command(std::move(command), row.next<bool>()));
    }
    if (jobs.empty()) return;
    connection.run(sql::replace_commands, db::column(jobs), db::bytea_column(commands, std::identity{}));
}

void seal_old_descriptions(db::Connection& connection) {
    for (db::Row row : connection.run(sql::lock_unsealed_descriptions, old_rows_at_once)) {
        const auto id = row.next<std::int64_t>();
        connection.run(sql::replace_description, id, db::bytea(seal_bytes(row.next<std::string_view>())));
    }
}

}  // namespace

bool seal_some_old_rows(db::Connection& connection) {
    if (!connection.run(sql::has_unsealed_rows).front().next<bool>()) return false;
    connection.transact([&] {
        seal_old_jobs(connection);
        seal_old_descriptions(connection);
    });
    return true;
}

}  // namespace htcgrid::store
