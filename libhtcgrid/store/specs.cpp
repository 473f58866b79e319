#include "libhtcgrid/store/specs.hpp"

#include <utility>

#include <fmt/format.h>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/model/sweep.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "libhtcgrid/store/sealing.hpp"
#include "schemas/status.sql.hpp"
#include "schemas/submit.sql.hpp"

namespace htcgrid::store {

EncodedSharedSpec stored_form(SharedSpec shared) {
    shared.token = random_token();
    EncodedSharedSpec encoded = encode(std::move(shared));
    encoded.secrets = seal_bytes(encoded.secrets);
    return encoded;
}

SharedSpec read_shared_spec(db::Connection& connection, const Target& target, bool needs_secrets) {
    const db::Rows rows = connection.run(sql::read_shared_spec, target.job, target.index.value_or(whole_job));
    if (rows.empty()) return {};
    std::string options;
    std::string sealed;
    rows.front().read(options, sealed);
    const std::optional<std::string> secrets = try_open_bytes(sealed);
    if (needs_secrets && !secrets) fail_on_other_secret("the job's environment");
    return decode_shared_spec(options, secrets.value_or(""));
}

std::optional<TaskSpec> read_own_spec(db::Connection& connection, JobId job, TaskIndex index) {
    const db::Rows rows = connection.run(sql::read_own_spec, job, index);
    if (rows.empty()) return TaskSpec{};
    std::string stored;
    bool is_sealed = false;
    rows.front().read(stored, is_sealed);
    const std::optional<std::string> bytes = is_sealed ? try_open_bytes(stored) : stored;
    return bytes ? std::optional{decode_task_spec(*bytes)} : std::nullopt;
}

std::vector<StoredTask> TaskReader::read(std::span<const TaskIndex> indices) {
    std::vector<StoredTask> tasks;
    for (db::Row row : connection_.run(sql::read_stored_tasks, job_, db::column(indices))) {
        StoredTask& task = tasks.emplace_back();
        std::string spec;
        bool is_sealed = false;
        std::optional<int> group;
        std::optional<TaskIndex> addition;
        row.read(task.values.index, task.values.name, spec, is_sealed, group, addition);
        task.own = decode_task_spec(is_sealed ? try_open_bytes(spec).value_or("") : spec);
        task.group = group.value_or(0);
        const auto [shared, is_new] = shared_.try_emplace(addition);
        if (is_new) shared->second = read_shared_spec(connection_, {job_, addition});
        task.shared = &shared->second;
    }
    return tasks;
}

void TaskReader::for_each_page(std::span<const TaskSpan> spans,
                               const std::function<void(const std::vector<StoredTask>&)>& visit) {
    constexpr std::size_t page_size = 2000;
    std::vector<TaskIndex> page;
    for (const TaskSpan& span : spans) {
        for (std::int64_t position = 0; position < size_of(span.indices); ++position) {
            page.push_back(index_at(span.indices, position));
            if (page.size() == page_size) visit(read(std::exchange(page, {})));
        }
    }
    if (!page.empty()) visit(read(page));
}

const Revision& TaskReader::revision_of(int group) {
    const auto [entry, is_new] = revisions_.try_emplace(group);
    if (!is_new || group == 0) return entry->second;
    for (db::Row row : connection_.run(sql::read_revision, job_, group))
        entry->second = decode_revision(try_open_bytes(row.next<std::string_view>()).value_or(""));
    return entry->second;
}

TaskSpec TaskReader::resolved(const StoredTask& task) {
    return resolve(*task.shared, revised(task.own, revision_of(task.group), *task.shared, task.values),
                   task.values)
        .spec;
}

void write_sweep(db::Connection& connection, JobId job, const IndexRange& indices,
                 std::span<const ParameterTable> tables) {
    std::vector<std::string> names;
    for (int number = 0; const ParameterTable& table : tables) {
        ++number;
        names.insert(names.end(), table.names.begin(), table.names.end());
        TaskIndex written = 0;
        std::int64_t bytes = 0;
        std::vector<std::string> rows;
        const auto flush = [&] {
            if (rows.empty()) return;
            connection.send(sql::add_parameter_rows, job, indices.first + written, number,
                            db::bytea_column(rows, std::identity{}));
            written += static_cast<TaskIndex>(std::exchange(rows, {}).size());
            bytes = 0;
        };
        for_each_row(table, [&](const std::string& row) {
            bytes += std::ssize(rows.emplace_back(row));
            if (bytes > mebibyte || std::ssize(rows) == limits::page_rows) flush();
        });
        flush();
    }
    const std::vector<TableSteps> steps = steps_of(tables);
    connection.send(sql::add_sweep, job, indices.first, indices.last,
                    db::bytea(fmt::format("{}", fmt::join(names, std::string_view{"\0", 1}))),
                    db::column(steps, &TableSteps::rows), db::column(steps, &TableSteps::stride));
}

void DetailWriter::add_line(TaskIndex index, const std::string& line) {
    push({.index = index, .name = line});
}

void DetailWriter::add(TaskIndex index, TaskSpec spec) {
    Detail detail{.index = index,
                  .name = std::exchange(spec.name, {}),
                  .has_spec = true,
                  .is_sealed = may_hold_secrets(spec),
                  .version = std::exchange(spec.version, {})};
    spec.after.clear();
    spec.throttle.clear();
    spec.priority = spec.retries = std::nullopt;
    detail.spec = detail.is_sealed ? seal_bytes(encode(spec)) : encode(spec);
    push(std::move(detail));
}

void DetailWriter::push(Detail detail) {
    bytes_ += std::ssize(detail.name) + std::ssize(detail.spec);
    batch_.push_back(std::move(detail));
    if (bytes_ > mebibyte || std::ssize(batch_) == limits::page_rows) flush();
}

void DetailWriter::flush() {
    if (batch_.empty()) return;
    connection_.send(sql::add_task_details, job_, db::column(batch_, &Detail::index),
                     db::bytea_column(batch_, &Detail::name), db::bytea_column(batch_, &Detail::spec),
                     db::column(batch_, &Detail::has_spec), db::column(batch_, &Detail::is_sealed),
                     db::column(batch_, &Detail::version));
    batch_.clear();
    bytes_ = 0;
}

}  // namespace htcgrid::store
