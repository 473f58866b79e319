#include "libhtcgrid/store/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/validate.hpp"
#include "libhtcgrid/store/file_store.hpp"
#include "libhtcgrid/store/shares.hpp"
#include "schemas/file_store.sql.hpp"
#include "schemas/files.sql.hpp"

namespace htcgrid::store {
namespace {

void check_upload(const FileUpload& upload) {
    check_digest(upload.digest);
    if (upload.size > limits::file_bytes) {
        fail(ErrorKind::too_large, "the file is larger than the limit of {}", format_size(limits::file_bytes),
             Remedy{"use a shared file system for it"});
    }
    if (upload.offset < 0 || upload.offset > upload.size || upload.offset % limits::file_piece_bytes != 0 ||
        std::ssize(upload.data) != std::min(upload.size - upload.offset, limits::file_piece_bytes)) {
        refuse("a file must come in pieces of {} bytes, and the last with the rest",
               limits::file_piece_bytes);
    }
}

std::string stored_digest(db::Connection& connection, std::int64_t file, std::int64_t size) {
    Sha256 digest;
    for (std::int64_t offset = 0; offset < size; offset += limits::file_piece_bytes) {
        for (db::Row row : connection.run(sql::read_piece, file, offset))
            digest.add(row.next<std::string_view>());
    }
    return digest.finish();
}

[[noreturn]] void refuse_other_content() {
    refuse("the file does not match its digest: did it change while it was being sent?");
}

bool put_in_database(db::Connection& connection, const std::string& owner, const FileUpload& upload) {
    bool complete = false;
    connection.transact([&] {
        std::int64_t file = 0;
        connection.run(sql::open_file, owner, upload.digest, upload.size).front().read(file, complete);
        if (complete) return;
        connection.run(sql::put_piece, file, upload.offset, db::bytea(upload.data));
        if (!upload.is_last_piece()) return;
        if (stored_digest(connection, file, upload.size) != upload.digest) refuse_other_content();
        connection.run(sql::complete_file, file, upload.size);
        complete = true;
    });
    return complete;
}

/// Returns the file's path in the store, or nothing if it is complete. Only the first piece costs a commit.
std::optional<std::string> path_for_upload(db::Connection& connection, const std::string& owner,
                                           const FileUpload& upload) {
    std::string path;
    bool complete = false;
    if (upload.offset > 0) {
        for (db::Row row : connection.run(sql::find_stored_file, owner, upload.digest, upload.size))
            row.read(path, complete);
    }
    if (path.empty()) {
        connection.transact([&] {
            std::int64_t file = 0;
            connection.run(sql::open_file, owner, upload.digest, upload.size).front().read(file, complete);
            path = stored_path_of_input(upload.digest, file);
            connection.send(sql::set_stored_path, file, path);
        });
    }
    return complete ? std::nullopt : std::optional{path};
}

std::string digest_of_open_file(const Fd& file, const fs::path& path) {
    Sha256 digest;
    ::lseek(file.get(), 0, SEEK_SET);
    for (std::string piece; !(piece = read_up_to(file.get(), 256 * kibibyte, path)).empty();)
        digest.add(piece);
    return digest.finish();
}

bool put_in_file_store(db::Connection& connection, const std::string& owner, const FileUpload& upload) {
    const std::optional<std::string> path = path_for_upload(connection, owner, upload);
    if (!path) return true;
    if (!write_input_piece(path_in_store(*path), upload)) return false;
    if (!connection
             .run(sql::complete_stored_file, owner, upload.digest, *path,
                  static_cast<std::int64_t>(fs::file_size(path_in_store(*path))))
             .empty())
        return true;
    ::unlink(path_in_store(*path).c_str());
    fail(ErrorKind::conflict, "the file was purged while it was being sent", Remedy{"send it again"});
}

}  // namespace

/// Uploads of the same file take turns by a lock, so that none writes to it after another has checked it.
bool write_input_piece(const fs::path& path, const FileUpload& upload) {
    const auto is_checked = [&] {
        struct stat status{};
        return ::stat(path.c_str(), &status) == 0 && (status.st_mode & S_IWUSR) == 0;
    };
    if (is_checked()) return true;
    check_room_in_store(upload.size - upload.offset);
    const Fd file = open_file(path, O_RDWR | O_CREAT);
    ::flock(file.get(), LOCK_EX);
    if (is_checked()) return true;
    write_to_store(file.get(), upload.offset, upload.data, path);
    if (!upload.is_last_piece()) return false;
    if (::ftruncate(file.get(), upload.size) != 0) fail_on_file("write", path);
    if (digest_of_open_file(file, path) != upload.digest) {
        if (::ftruncate(file.get(), 0) != 0) fail_on_file("write", path);
        refuse_other_content();
    }
    sync_to_disk(file.get(), path);
    sync_directory_of(path);
    if (::fchmod(file.get(), S_IRUSR) != 0) fail_on_file("write", path);
    return true;
}

bool offer_file(db::Connection& connection, const std::string& owner, const std::string& digest) {
    check_digest(digest);
    bool complete = false;
    std::optional<std::string> stored_path;
    for (db::Row row : connection.run(sql::offer_file, owner, digest)) row.read(complete, stored_path);
    if (!complete || !stored_path || fs::exists(path_in_store(*stored_path))) return complete;
    // A restored store may lack the file, which is then taken again.
    connection.run(sql::reopen_file, owner, digest);
    return false;
}

bool put_file_piece(db::Connection& connection, const std::string& owner, const FileUpload& upload) {
    check_upload(upload);
    check_room_for_file(connection, owner, upload.digest, upload.size);
    return has_file_store() && upload.size > limits::small_item_bytes
               ? put_in_file_store(connection, owner, upload)
               : put_in_database(connection, owner, upload);
}

std::string read_own_file(db::Connection& connection, const std::string& owner, const std::string& digest,
                          std::int64_t offset) {
    const std::int64_t within_piece = offset % limits::file_piece_bytes;
    for (db::Row row : connection.run(sql::read_own_piece, owner, digest, offset - within_piece)) {
        const auto data = row.next<std::optional<std::string>>();
        if (const auto stored_path = row.next<std::optional<std::string>>())
            return read_piece(path_in_store(*stored_path), offset, limits::file_piece_bytes);
        if (data && within_piece < std::ssize(*data)) return data->substr(within_piece);
    }
    fail(ErrorKind::not_found, "that input file has been purged");
}

wire::FilePiece input_piece(db::Connection& connection, LauncherId launcher,
                            const wire::PieceRequest& request) {
    wire::FilePiece piece;
    piece.set_digest(request.digest());
    piece.set_offset(request.offset());
    piece.set_denied(true);
    if (!is_digest(request.digest()) || request.offset() < 0) return piece;
    for (db::Row row :
         connection.run(sql::read_input_piece, launcher, request.job(), request.digest(), request.offset())) {
        piece.set_file_size(row.next<std::int64_t>());
        auto data = row.next<std::optional<std::string>>();
        const auto stored_path = row.next<std::optional<std::string>>();
        if (data && !stored_path) {
            piece.set_data(std::move(*data));
        } else if (!stored_path || !fs::exists(path_in_store(*stored_path))) {
            return piece;
        } else if (request.takes_path() && is_personal_store()) {
            piece.set_path(path_in_store(*stored_path));
        } else {
            piece.set_data(
                read_piece(path_in_store(*stored_path), request.offset(), limits::file_piece_bytes));
        }
        piece.set_denied(false);
    }
    return piece;
}

wire::CacheReply check_cache(db::Connection& connection, const wire::CacheCheck& check) {
    wire::CacheReply reply;
    const std::vector<std::int64_t> jobs{check.jobs().begin(), check.jobs().end()};
    for (db::Row row : connection.run(sql::find_purged_jobs, db::column(jobs)))
        reply.add_purged_jobs(row.next<std::int64_t>());
    return reply;
}

}  // namespace htcgrid::store
