#include "libhtcgrid/store/files.hpp"

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/validate.hpp"
#include "schemas/files.sql.hpp"

namespace htcgrid::store {
namespace {

void check_upload(const FileUpload& upload) {
    check_digest(upload.digest);
    if (upload.size > limits::file_bytes) {
        fail(ErrorKind::too_large, "the file is larger than the limit of {}: use a shared file system for it",
             format_size(limits::file_bytes));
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

}  // namespace

bool offer_file(db::Connection& connection, const std::string& owner, const std::string& digest) {
    check_digest(digest);
    const db::Rows rows = connection.run(sql::offer_file, owner, digest);
    return !rows.empty() && rows.front().next<bool>();
}

bool put_file_piece(db::Connection& connection, const std::string& owner, const FileUpload& upload) {
    check_upload(upload);
    bool complete = false;
    connection.transact([&] {
        std::int64_t file = 0;
        connection.run(sql::open_file, owner, upload.digest, upload.size).front().read(file, complete);
        if (complete) return;
        connection.run(sql::put_piece, file, upload.offset, db::bytea(upload.data));
        if (upload.offset + std::ssize(upload.data) < upload.size) return;
        if (stored_digest(connection, file, upload.size) != upload.digest) {
            refuse("the file does not match its digest: did it change while it was being sent?");
        }
        connection.run(sql::complete_file, file);
        complete = true;
    });
    return complete;
}

wire::FilePiece input_piece(db::Connection& connection, LauncherId launcher,
                            const wire::PieceRequest& request) {
    wire::FilePiece piece;
    piece.set_digest(request.digest());
    piece.set_offset(request.offset());
    piece.set_denied(true);
    if (!is_digest(request.digest())) return piece;
    for (db::Row row :
         connection.run(sql::read_input_piece, launcher, request.job(), request.digest(), request.offset())) {
        piece.set_denied(false);
        piece.set_file_size(row.next<std::int64_t>());
        piece.set_data(row.next<std::string>());
    }
    return piece;
}

}  // namespace htcgrid::store
