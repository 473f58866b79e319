#include "libhtcgrid/store/item_mover.hpp"

#include <fcntl.h>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/store/file_store.hpp"
#include "libhtcgrid/store/files.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "schemas/file_store.sql.hpp"
#include "schemas/files.sql.hpp"

namespace htcgrid::store {
namespace {

constexpr int rows_per_look = 1000;
/// The chunks' jobs are locked while they move.
constexpr std::size_t chunks_per_transaction = 8;

void move_input(db::Connection& connection, std::int64_t id, FileUpload file) {
    const std::string path = stored_path_of_input(file.digest, id);
    for (bool is_whole = false; !is_whole; file.offset += limits::file_piece_bytes) {
        const db::Rows piece = connection.run(sql::read_piece, id, file.offset);
        // The file has been purged meanwhile, or another gateway has moved it.
        if (piece.empty() && connection.run(sql::has_file, id).empty()) break;
        if (piece.empty()) return;
        file.data = piece.front().next<std::string_view>();
        is_whole = write_input_piece(path_in_store(path), file);
    }
    if (connection.run(sql::move_input, id, path).empty()) ::unlink(path_in_store(path).c_str());
}

}  // namespace

bool ItemMover::move_some(Database& database) {
    db::Connection& connection = database.connection();
    if (!has_file_store() || connection.run(sql::has_moved_items).front().next<std::optional<bool>>() == true)
        return false;
    if (move_some_inputs(connection) || move_some_chunks(database)) return true;
    connection.run(sql::note_moved_items);
    return false;
}

bool ItemMover::move_some_inputs(db::Connection& connection) {
    const db::Rows rows =
        connection.run(sql::find_inputs_to_move, last_input_, rows_per_look, limits::small_item_bytes);
    for (db::Row row : rows) {
        const auto id = row.next<std::int64_t>();
        FileUpload file;
        row.read(file.digest, file.size);
        const bool is_to_move = row.next<bool>();
        if (is_to_move) move_input(connection, id, file);
        last_input_ = id;
        if (is_to_move) break;
    }
    return !rows.empty();
}

bool ItemMover::move_some_chunks(Database& database) {
    ChunkKey key = last_chunk_;
    const db::Rows rows =
        database.connection().run(sql::find_chunks_to_move, key.job, key.index, key.attempt,
                                  key.output_number, key.offset, rows_per_look, limits::small_item_bytes);
    std::vector<ChunkKey> chunks;
    for (db::Row row : rows) {
        row.read(key.job, key.index, key.attempt, key.output_number, key.offset);
        if (row.next<bool>()) chunks.push_back(key);
        if (chunks.size() == chunks_per_transaction) break;
    }
    if (!chunks.empty()) database.change([&](Ledger& ledger) { move_chunks(ledger, chunks); });
    last_chunk_ = key;
    return !rows.empty();
}

void ItemMover::move_chunks(Ledger& ledger, const std::vector<ChunkKey>& chunks) {
    std::vector<JobId> jobs;
    jobs.reserve(chunks.size());
    for (const ChunkKey& chunk : chunks) jobs.push_back(chunk.job);
    ledger.lock(jobs);
    db::Connection& connection = ledger.connection();
    for (const auto& [job, index, attempt, output_number, offset] : chunks) {
        const db::Rows rows =
            connection.run(sql::read_chunk_to_move, job, index, attempt, output_number, offset);
        if (rows.empty() || ledger.find(job) == nullptr) continue;
        const auto data = rows.front().next<std::string_view>();
        check_room_in_store(std::ssize(data));
        const std::string name = stored_path_of_output({job, index, attempt}, output_number);
        const fs::path path = path_in_store(name);
        make_directories(path.parent_path());
        const Fd file = open_file(path, O_WRONLY | O_CREAT);
        write_at(file.get(), offset, data, path);
        sync_to_disk(file.get(), path);
        sync_directory_of(path);
        sync_directory_of(path.parent_path());
        connection.send(sql::move_chunk, job, index, attempt, output_number, offset, name);
    }
}

}  // namespace htcgrid::store
