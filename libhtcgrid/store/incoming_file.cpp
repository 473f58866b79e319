#include "libhtcgrid/store/incoming_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <mutex>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/store/file_store.hpp"
#include "libhtcgrid/store/files.hpp"
#include "libhtcgrid/store/shares.hpp"
#include "schemas/files.sql.hpp"

namespace htcgrid::store {
namespace {

/// The owners and digests of uploads that have broken off. A destructor has no connection to delete them
/// with.
struct BrokenUploads {
    std::mutex mutex;
    std::vector<std::pair<std::string, std::string>> files;
};

BrokenUploads& broken_uploads() {
    static BrokenUploads uploads;
    return uploads;
}

}  // namespace

void remove_broken_uploads(db::Connection& connection) {
    std::unique_lock lock{broken_uploads().mutex};
    const auto files = std::exchange(broken_uploads().files, {});
    lock.unlock();
    for (const auto& [owner, digest] : files) connection.run(sql::drop_unfinished_file, owner, digest);
    if (!files.empty()) remove_discarded_files(connection);
}

IncomingFile::~IncomingFile() {
    if (id_ == 0) return;
    const std::scoped_lock lock{broken_uploads().mutex};
    broken_uploads().files.emplace_back(owner_, provisional_digest_);
}

void IncomingFile::add(db::Connection& connection, std::string_view bytes) {
    digest_.add(bytes);
    held_ += bytes;
    while (std::ssize(held_) > limits::file_piece_bytes) {
        store(connection, std::string_view{held_}.substr(0, limits::file_piece_bytes));
        held_.erase(0, limits::file_piece_bytes);
    }
}

void IncomingFile::store(db::Connection& connection, std::string_view piece) {
    // Each step costs a commit, so the limit on stored bytes is checked at only some of the pieces.
    constexpr std::int64_t bytes_between_checks = 64 * mebibyte;
    if (id_ == 0) remove_broken_uploads(connection);
    const std::int64_t end = stored_ + std::ssize(piece);
    if (id_ == 0 || end >= declared_ + bytes_between_checks) {
        // Only the further bytes need room, so they are offered as a file that is not counted yet.
        check_room_for_file(connection, owner_, "", end - declared_);
        id_ = connection.run(sql::open_file, owner_, provisional_digest_, end).front().next<std::int64_t>();
        declared_ = end;
    }
    if (has_file_store()) {
        if (!file_) {
            const std::string path = stored_path_of_input(provisional_digest_, id_);
            connection.run(sql::set_stored_path, id_, path);
            path_ = path_in_store(path);
            file_ = open_file(path_, O_WRONLY | O_CREAT | O_EXCL);
        }
        check_room_in_store(std::ssize(piece));
        write_to_store(file_.get(), stored_, piece, path_);
    } else {
        connection.run(sql::put_piece, id_, stored_, db::bytea(piece));
    }
    stored_ = end;
}

std::string IncomingFile::finish(db::Connection& connection) {
    std::string digest = digest_.finish();
    if (offer_file(connection, owner_, digest)) {
        connection.run(sql::drop_unfinished_file, owner_, provisional_digest_);
    } else if (stored_ == 0) {
        put_file_piece(connection, owner_, {digest, size(), 0, held_});
        return digest;
    } else {
        store(connection, std::exchange(held_, {}));
        if (file_) {
            sync_to_disk(file_.get(), path_);
            sync_directory_of(path_);
            if (::fchmod(file_.get(), S_IRUSR) != 0) fail_on_file("write", path_);
        }
        connection.transact([&] {
            connection.send(sql::lock_digest, owner_, digest);
            connection.send(sql::drop_unfinished_file, owner_, digest);
            connection.send(sql::name_file, id_, digest, stored_);
            // If another upload of the same bytes has finished first, ours is still here under its old name.
            connection.send(sql::drop_unfinished_file, owner_, provisional_digest_);
        });
    }
    id_ = 0;
    remove_discarded_files(connection);
    return digest;
}

}  // namespace htcgrid::store
