#include "libhtcgrid/store/uploads.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <map>
#include <set>
#include <utility>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/framing.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/db/disk_full.hpp"
#include "libhtcgrid/store/file_store.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "schemas/attempt_key.hpp"
#include "schemas/file_store.sql.hpp"
#include "schemas/outgoing_file.hpp"

namespace htcgrid::store {
namespace {

struct UploadedChunk {
    AttemptKey attempt;
    int output_number = 0;
    std::int64_t offset = 0;
    std::int64_t size = 0;
    std::string_view data{};
    bool is_claimed = false;

    std::string path{};  // It is empty if the bytes go to the database.
};

/// Runs a statement that begins with the launcher and the arrays of job, index, attempt number and token.
template <class... Columns>
db::Rows run_for_chunks(db::Connection& connection, const sql::Query& query, LauncherId launcher,
                        const std::vector<UploadedChunk>& chunks, Columns... columns) {
    const auto key = [&](auto AttemptKey::* member) {
        return db::column(chunks, [&](const UploadedChunk& one) { return one.attempt.*member; });
    };
    return connection.run(query, launcher, key(&AttemptKey::job), key(&AttemptKey::index),
                          key(&AttemptKey::number), key(&AttemptKey::token), std::move(columns)...);
}

bool is_within_limits(const UploadedChunk& chunk) {
    return chunk.output_number > 0 && chunk.offset >= 0 && chunk.offset <= limits::file_bytes &&
           chunk.size <= limits::largest_chunk_bytes;
}

/// Gives the launcher's file a name in the store, and lists its chunks. Returns false if that cannot be done.
bool link_file(const wire::WholeFile& file, std::vector<UploadedChunk>& chunks) {
    UploadedChunk chunk = chunks.front();
    chunk.path = stored_path_of_output(chunk.attempt, chunk.output_number);
    const fs::path from = outgoing_file(file.directory(), chunk.attempt, chunk.output_number);
    const fs::path to = path_in_store(chunk.path);
    std::error_code error;
    // Through any other name of the file, somebody could alter what is stored.
    const bool is_linked = fs::equivalent(from, to, error);
    if (fs::symlink_status(from, error).type() != fs::file_type::regular ||
        fs::hard_link_count(from, error) != (is_linked ? 2 : 1) ||
        std::cmp_not_equal(fs::file_size(from, error), file.size()))
        return false;
    make_directories(to.parent_path());
    if (!is_linked && ::link(from.c_str(), to.c_str()) != 0) return false;
    ::chmod(to.c_str(), S_IRUSR);
    sync_to_disk(open_file(to, O_RDONLY).get(), to);
    sync_directory_of(to);
    sync_directory_of(to.parent_path());
    for (chunks.clear(); chunk.offset < file.size(); chunk.offset += chunk.size) {
        chunk.size = std::min(file.size() - chunk.offset, limits::largest_chunk_bytes);
        chunks.push_back(chunk);
    }
    return true;
}

void write_files(std::vector<UploadedChunk>& chunks) {
    constexpr std::size_t most_open_files = 64;
    check_room_in_store(net::full_message);
    std::map<fs::path, Fd> files;
    std::set<fs::path> directories;
    const auto sync_files = [&] {
        for (const auto& [path, file] : std::exchange(files, {})) sync_to_disk(file.get(), path);
    };
    for (UploadedChunk& one : chunks) {
        one.path = stored_path_of_output(one.attempt, one.output_number);
        const fs::path path = path_in_store(one.path);
        if (directories.insert(path.parent_path()).second) make_directories(path.parent_path());
        if (files.size() == most_open_files) sync_files();
        Fd& file = files[path];
        if (!file) file = open_file(path, O_WRONLY | O_CREAT);
        write_to_store(file.get(), one.offset, one.data, path);
    }
    sync_files();
    for (const fs::path& directory : directories) sync_directory_of(directory / "");
    sync_directory_of(*directories.begin());
}

void add_chunk_rows(Ledger& ledger, LauncherId launcher, const std::vector<UploadedChunk>& chunks) {
    std::vector<JobId> jobs;
    jobs.reserve(chunks.size());
    for (const UploadedChunk& one : chunks) jobs.push_back(one.attempt.job);
    ledger.lock(jobs);
    const auto data = [](const UploadedChunk& one) { return one.path.empty() ? one.data : ""; };
    for (db::Row row :
         run_for_chunks(ledger.connection(), sql::add_uploaded_chunks, launcher, chunks,
                        db::column(chunks, &UploadedChunk::output_number),
                        db::column(chunks, &UploadedChunk::offset), db::bytea_column(chunks, data),
                        db::column(chunks, &UploadedChunk::path), db::column(chunks, &UploadedChunk::size)))
        ledger.touch(row.next<JobId>());
    // A job may have been purged while its files were being written.
    std::erase_if(jobs, [&](JobId job) { return ledger.find(job) != nullptr; });
    if (!jobs.empty() && has_file_store())
        ledger.connection().send(sql::discard_job_directories, db::column(jobs));
}

}  // namespace

wire::UploadReply store_upload(Database& database, LauncherId launcher, const wire::Upload& upload) {
    std::vector<UploadedChunk> chunks;
    if (upload.has_file()) chunks.push_back({key_of(upload.file().attempt()), upload.file().output_number()});
    for (const wire::Chunk& chunk : upload.chunks())
        chunks.push_back({key_of(chunk.attempt()), chunk.output_number(), chunk.offset(),
                          std::ssize(chunk.data()), chunk.data()});
    for (db::Row row : run_for_chunks(database.connection(), sql::find_claimed_attempts, launcher, chunks)) {
        UploadedChunk& one = chunks.at(row.next<std::size_t>() - 1);
        one.is_claimed = is_within_limits(one);
    }
    wire::UploadReply reply;
    std::erase_if(chunks, [&](const UploadedChunk& one) {
        if (!one.is_claimed) set_id(*reply.add_refused(), one.attempt);
        return !one.is_claimed;
    });
    if (chunks.empty()) return reply;
    try {
        if (upload.has_file()) {
            reply.set_needs_pieces(!is_personal_store() || !link_file(upload.file(), chunks));
            if (reply.needs_pieces()) return reply;
        } else if (has_file_store()) {
            write_files(chunks);
        }
        database.change([&](Ledger& ledger) { add_chunk_rows(ledger, launcher, chunks); });
    } catch (const Error& error) {
        reply.set_failure(error.what());
        // This lets `why` and the published load show the cause.
        if (error.kind() == ErrorKind::too_large) db::DiskFullReports::add();
    }
    return reply;
}

}  // namespace htcgrid::store
