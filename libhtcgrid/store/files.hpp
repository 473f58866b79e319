// Input files, which are stored once by digest, and travel in pieces of limits::file_piece_bytes.
#pragma once

#include <string>
#include <string_view>

#include "libhtcgrid/base/files.hpp"
#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/model/overview.hpp"
#include "schemas/launcher.pb.h"

namespace htcgrid::store {

/// Returns whether the owner has stored this file. If so, it is kept for the coming submission.
[[nodiscard]] bool offer_file(db::Connection& connection, const std::string& owner,
                              const std::string& digest);

struct FileUpload {
    std::string digest;
    std::int64_t size = 0;
    std::int64_t offset = 0;
    std::string_view data;

    [[nodiscard]] bool is_last_piece() const { return offset + std::ssize(data) == size; }
};

/// Stores one piece, and after the last one checks the whole file against its digest. Returns whether the
/// file is now complete.
bool put_file_piece(db::Connection& connection, const std::string& owner, const FileUpload& upload);

/// Returns some of the bytes from that offset on. It throws if the file has been purged.
[[nodiscard]] std::string read_own_file(db::Connection& connection, const std::string& owner,
                                        const std::string& digest, std::int64_t offset);

[[nodiscard]] wire::FilePiece input_piece(db::Connection& connection, LauncherId launcher,
                                          const wire::PieceRequest& request);

[[nodiscard]] wire::CacheReply check_cache(db::Connection& connection, const wire::CacheCheck& check);

/// Writes a piece to a file in the store. Returns whether the file is now whole and durable, and so
/// read-only.
bool write_input_piece(const fs::path& path, const FileUpload& upload);

}  // namespace htcgrid::store
