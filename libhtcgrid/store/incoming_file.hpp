#pragma once

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/files.hpp"
#include "libhtcgrid/db/connection.hpp"

namespace htcgrid::store {

/// An input file whose sender does not know its digest. It is stored under a random one until its last byte
/// has come, so one that breaks off is never used.
class IncomingFile {
public:
    explicit IncomingFile(std::string owner) : owner_{std::move(owner)} {}
    IncomingFile(const IncomingFile&) = delete;
    IncomingFile& operator=(const IncomingFile&) = delete;
    ~IncomingFile();

    void add(db::Connection& connection, std::string_view bytes);
    /// Makes the file durable, and returns its digest.
    [[nodiscard]] std::string finish(db::Connection& connection);

    [[nodiscard]] std::int64_t size() const { return stored_ + std::ssize(held_); }

private:
    void store(db::Connection& connection, std::string_view piece);

    std::string owner_;
    std::string provisional_digest_ = sha256(random_token());
    Sha256 digest_;
    std::string held_;  ///< The bytes that do not yet fill a piece.
    std::int64_t stored_ = 0;
    std::int64_t declared_ = 0;  ///< The size that counts against the owner's limit.
    std::int64_t id_ = 0;        ///< That of its row, while it has one and is unfinished.
    fs::path path_;
    Fd file_;
};

/// Deletes what this process has stored of uploads that have broken off. Those that a crash has left are
/// purged like any other unfinished upload.
void remove_broken_uploads(db::Connection& connection);

}  // namespace htcgrid::store
