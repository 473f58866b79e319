#include "libhtcgrid/store/output.hpp"

#include <algorithm>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/store/file_store.hpp"
#include "libhtcgrid/store/specs.hpp"
#include "libhtcgrid/store/status.hpp"
#include "schemas/output.sql.hpp"

namespace htcgrid::store {
namespace {

constexpr int tasks_per_page = 4000;
constexpr std::int64_t bytes_per_page = 4 * mebibyte;
constexpr int files_per_page = 1000;
constexpr int stdout_number = 1;

std::optional<TaskIndex> first_unfinished(db::Connection& connection, JobId job, const OutputQuery& query) {
    constexpr std::array states{TaskState::held, TaskState::waiting, TaskState::ready, TaskState::running};
    const auto spans = read_spans(connection, job, query.from, states, 1);
    if (spans.empty() || spans.front().indices.first > query.to) return std::nullopt;
    return spans.front().indices.first;
}

/// An open job may yet get a task with a higher index.
std::optional<TaskIndex> next_task_to_come(db::Connection& connection, JobId job, const OutputQuery& query) {
    const db::Rows rows = connection.run(sql::find_next_index_of_open_job, job, query.from, query.to);
    return rows.empty() ? std::nullopt : std::optional{rows.front().next<TaskIndex>()};
}

/// Some bytes of one attempt's stream or file.
struct OutputRange {
    TaskIndex index = 0;
    int attempt = 0;
    int output_number = 0;
    std::int64_t first_byte = 0;
    std::int64_t end_byte = 0;
};

/// Returns the bytes of each range, as far as they are stored without a gap.
std::vector<std::string> read_ranges(db::Connection& connection, JobId job,
                                     const std::vector<OutputRange>& ranges) {
    std::vector<std::string> texts(ranges.size());
    ChunkReader reader;
    for (db::Row row : connection.run(
             sql::read_output, job, db::column(ranges, &OutputRange::index),
             db::column(ranges, &OutputRange::attempt), db::column(ranges, &OutputRange::output_number),
             db::column(ranges, &OutputRange::first_byte), db::column(ranges, &OutputRange::end_byte),
             limits::largest_chunk_bytes)) {
        const auto position = row.next<std::size_t>() - 1;
        const auto offset = row.next<std::int64_t>();
        std::string& text = texts.at(position);
        const std::int64_t next_byte = ranges[position].first_byte + std::ssize(text);
        if (offset > next_byte) continue;
        std::string bytes =
            reader.read(row, offset, next_byte - offset, ranges[position].end_byte - next_byte);
        if (text.empty()) text.swap(bytes);
        text += bytes;
    }
    return texts;
}

/// Returns the first byte and the end of what a page holds of a stream of that size.
std::pair<std::int64_t, std::int64_t> bytes_in_page(std::int64_t size, const PageContent& content) {
    if (content.long_streams == api::LongStreams::beginning)
        return {0, std::min(size, content.beginning_bytes)};
    const std::int64_t small = std::min(limits::small_item_bytes, content.beginning_bytes);
    if (size <= small) return {0, size};
    return {content.long_streams == api::LongStreams::end ? size - small : size, size};
}

/// Chooses the page's tasks and where it ends, without reading the output itself.
OutputPage select_page_tasks(db::Connection& connection, JobId job, const OutputQuery& query,
                             const PageContent& content, std::vector<OutputRange>& ranges) {
    OutputPage page;
    if (!query.unfinished) page.next = first_unfinished(connection, job, query);
    if (!query.unfinished && !page.next) page.next = next_task_to_come(connection, job, query);
    page.blocked = page.next.has_value();
    const TaskIndex last = page.next ? *page.next - 1 : query.to;
    std::int64_t bytes = 0;
    for (db::Row row : connection.run(sql::measure_output, job, query.from, last, tasks_per_page + 1)) {
        TaskOutput task;
        row.read(task.index, task.attempt);
        if (std::ssize(page.tasks) == tasks_per_page || bytes > bytes_per_page) {
            page.next = task.index;
            page.blocked = false;
            break;
        }
        for (const Stream stream : {Stream::out, Stream::err}) {
            const auto size = row.next<std::int64_t>();
            const auto [first_byte, end_byte] = bytes_in_page(size, content);
            bytes += end_byte - first_byte;
            if (end_byte > first_byte)
                ranges.push_back(
                    {task.index, task.attempt, api::output_number_of(stream), first_byte, end_byte});
            if (end_byte - first_byte < size)
                task.overflow.push_back({.stream = stream, .size = size - (end_byte - first_byte)});
        }
        page.tasks.push_back(std::move(task));
    }
    return page;
}

void fill_page(db::Connection& connection, JobId job, const std::vector<OutputRange>& ranges,
               std::vector<TaskOutput>& tasks) {
    for (std::size_t position = 0; std::string& text : read_ranges(connection, job, ranges)) {
        const OutputRange& range = ranges[position++];
        TaskOutput& task = *std::ranges::lower_bound(tasks, range.index, {}, &TaskOutput::index);
        (range.output_number == stdout_number ? task.out : task.err) = std::move(text);
    }
    for (db::Row row : connection.run(sql::read_overflows, job, db::column(tasks, &TaskOutput::index),
                                      db::column(tasks, &TaskOutput::attempt))) {
        TaskOutput& task = tasks.at(row.next<std::size_t>() - 1);
        if (Overflow overflow = read_overflow(row); !overflow.is_stored())
            task.overflow.push_back(std::move(overflow));
    }
}

}  // namespace

Overflow read_overflow(db::Row& row) {
    Overflow overflow{.stream = row.next<int>() == stdout_number ? Stream::out : Stream::err};
    row.read(overflow.host, overflow.path, overflow.size, overflow.dropped);
    return overflow;
}

OutputPage output_page(db::Connection& connection, const std::string& owner, JobId job,
                       const OutputQuery& query, const PageContent& content) {
    OutputPage page;
    connection.read_consistently([&] {
        std::vector<OutputRange> ranges;
        check_own_job_with_next(connection, owner, job);
        page = select_page_tasks(connection, job, query, content, ranges);
        if (!page.tasks.empty()) fill_page(connection, job, ranges, page.tasks);
    });
    return page;
}

api::FileList list_output_files(db::Connection& connection, const std::string& owner, const Target& target,
                                const FileQuery& query) {
    const JobId job = target.job;
    check_own_job_with_next(connection, owner, job);
    if (target.index) static_cast<void>(task_state(connection, job, *target.index));
    api::FileList list;
    for (db::Row row : connection.run(sql::list_output_files, job, target.index.value_or(query.from),
                                      query.from_output_number, target.index.value_or(highest_index),
                                      query.undelivered, files_per_page)) {
        api::OutputFile& file = list.files.emplace_back();
        row.read(file.index, file.attempt, file.output_number, file.name, file.size, file.executable,
                 file.succeeded);
    }
    if (!list.files.empty())
        list.directory = read_shared_spec(connection, {job}).defaults.directory.value_or("");
    return list;
}

std::string output_piece(db::Connection& connection, const std::string& owner, JobId job,
                         const api::OutputFile& file, std::int64_t offset) {
    const std::int64_t first_byte = std::clamp<std::int64_t>(offset, 0, 2 * limits::file_bytes);
    const OutputRange range{file.index, file.attempt, file.output_number, first_byte,
                            first_byte + limits::file_piece_bytes};
    check_own_job(connection, owner, job);
    std::string piece = std::move(read_ranges(connection, job, {range}).front());
    if (piece.empty()) {
        fail(ErrorKind::not_found,
             "that output of {} is not in the store: it was purged, or the task ran again",
             describe({job, file.index}));
    }
    return piece;
}

std::array<api::OutputFile, 2> measure_streams(db::Connection& connection, JobId job, TaskIndex index) {
    api::OutputFile out{.index = index, .output_number = api::output_number_of(Stream::out)};
    api::OutputFile err{.index = index, .output_number = api::output_number_of(Stream::err)};
    for (db::Row row : connection.run(sql::measure_output, job, index, index, 1))
        row.read(out.index, out.attempt, out.size, err.size);
    err.attempt = out.attempt;
    return {out, err};
}

std::vector<std::string> read_ends_of_errors(db::Connection& connection, JobId job,
                                             const std::vector<TaskStatus>& tasks, std::int64_t bytes) {
    std::vector<OutputRange> ranges(tasks.size());
    for (db::Row row : connection.run(sql::measure_errors, job, db::column(tasks, &TaskStatus::index),
                                      db::column(tasks, &TaskStatus::attempts))) {
        const auto position = row.next<std::size_t>() - 1;
        const auto size = row.next<std::int64_t>();
        ranges.at(position) = {tasks[position].index, tasks[position].attempts,
                               api::output_number_of(Stream::err), std::max<std::int64_t>(size - bytes, 0),
                               size};
    }
    return read_ranges(connection, job, ranges);
}

std::optional<api::OutputFile> find_output_file(db::Connection& connection, JobId job, TaskIndex index,
                                                const std::string& name) {
    const db::Rows rows = connection.run(sql::find_output_file, job, index, db::bytea(name));
    if (rows.empty()) return std::nullopt;
    api::OutputFile file{.index = index, .name = name};
    rows.front().read(file.attempt, file.output_number, file.size);
    return file;
}

void forget_output_file(db::Connection& connection, JobId job, const api::OutputFile& file) {
    connection.transact([&] {
        restart_expiry(connection, job);
        connection.send(sql::forget_output_file, job, file.index, db::bytea(file.name));
    });
}

void mark_delivered(db::Connection& connection, const std::string& owner, JobId job,
                    const std::vector<api::OutputFile>& files) {
    check_own_job(connection, owner, job);
    if (files.empty()) return;
    connection.transact([&] {
        restart_expiry(connection, job);
        for (const sql::Query* const query : {&sql::mark_delivered, &sql::mark_overflows_delivered}) {
            connection.send(*query, job, db::column(files, &api::OutputFile::index),
                            db::column(files, &api::OutputFile::attempt),
                            db::column(files, &api::OutputFile::output_number));
        }
    });
}

void relocate_overflows(db::Connection& connection, const std::filesystem::path& directory) {
    struct File {
        std::int64_t job;
        TaskIndex index;
        std::string name;
    };
    std::vector<File> files;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator{directory, ignored}) {
        // A name begins with its task, as in 7.3.1-5f0c.stdout.
        const std::string name = entry.path().filename();
        const std::vector<std::string_view> fields = split(name, '.');
        if (fields.size() < 2) continue;
        const auto job = to_integer<std::int64_t>(fields[0]);
        const auto index = to_integer<TaskIndex>(fields[1]);
        if (job && index) files.push_back({*job, *index, name});
    }
    if (files.empty()) return;
    connection.run(sql::relocate_overflows, db::column(files, &File::job), db::column(files, &File::index),
                   db::bytea_column(files, [](const File& file) { return std::string_view{file.name}; }),
                   db::bytea((directory / "").native()), host_name());
}

void restart_expiry(db::Connection& connection, JobId job) {
    connection.send(sql::restart_expiry, job);
}

}  // namespace htcgrid::store
