// The file store is a directory beside the database, which holds the bytes of large items.
//
//   id                     the store's id, which the database has too
//   input/DIGEST.ID        an input file, which is read-only once it has been checked. One that came as
//                          an IncomingFile keeps a random name in place of its digest.
//   output/JOB/NAME        a stream or an output file of one attempt
//
// A file is durable before a row refers to it, and is removed only after its last row has gone. A site may
// have no store, and the database then holds every item.
#pragma once

#include <limits>
#include <string>

#include "libhtcgrid/base/files.hpp"
#include "libhtcgrid/db/connection.hpp"
#include "schemas/attempt_key.hpp"

namespace htcgrid::store {

enum class StoreOwner { person, site };

/// Makes this the store of the whole process, before it starts threads. `directory` is empty for none. At a
/// site it throws if the database's files are in another store.
void open_file_store(db::Connection& connection, const fs::path& directory, StoreOwner owner);

[[nodiscard]] bool has_file_store();
/// Whether every file is of one user, whose nodes may therefore read them in place.
[[nodiscard]] bool is_personal_store();
/// Throws if there is no store.
[[nodiscard]] fs::path path_in_store(const std::string& path);

/// With the id in its name, removing a purged file cannot remove a later upload of the same content.
[[nodiscard]] std::string stored_path_of_input(const std::string& digest, std::int64_t id);
/// The token in the name separates attempts from before and after a restore of the database.
[[nodiscard]] std::string stored_path_of_output(const AttemptKey& attempt, int output_number);

/// Whether so many bytes leave room for the database, which may be on the same disk.
[[nodiscard]] bool has_room_in_store(std::int64_t bytes);
void check_room_in_store(std::int64_t bytes);
/// Writes the bytes, and has the disk begin to store them, so that a later sync is quick.
void write_to_store(int fd, std::int64_t offset, std::string_view bytes, const fs::path& path);
void sync_directory_of(const fs::path& path);

/// Removes the files and directories that the database no longer refers to.
void remove_discarded_files(db::Connection& connection);

/// Reads the bytes of rows of output_chunk, wherever they are.
class ChunkReader {
public:
    /// The next fields of the row must be data, stored_path and stored_size. It returns at most `most` bytes,
    /// from `skip` bytes into the chunk, which starts at `offset`.
    [[nodiscard]] std::string read(db::Row& row, std::int64_t offset, std::int64_t skip = 0,
                                   std::int64_t most = std::numeric_limits<std::int64_t>::max());

private:
    std::string open_path_;
    Fd file_;
};

}  // namespace htcgrid::store
