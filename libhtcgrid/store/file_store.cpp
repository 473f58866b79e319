#include "libhtcgrid/store/file_store.hpp"

#include <fcntl.h>

#include <algorithm>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/validate.hpp"
#include "schemas/file_store.sql.hpp"

namespace htcgrid::store {
namespace {

struct OpenStore {
    fs::path directory;
    StoreOwner owner = StoreOwner::site;
};

OpenStore& open_store() {
    static OpenStore store;
    return store;
}

/// A role with a store of its own would accept output that no other role can read.
void check_store_id(db::Connection& connection, const fs::path& directory) {
    connection.transact([&] {
        const auto recorded = connection.run(sql::lock_store_id).front().next<std::optional<std::string>>();
        if (recorded && (directory.empty() || try_read_file(directory / "id") != recorded)) {
            refuse("this database keeps its large files in a store, and {}",
                   directory.empty() ? "none is set" : quote(directory.native()) + " is not that one",
                   Remedy{"set 'files' to the directory that all roles share, or restore it there"});
        }
        if (recorded || directory.empty()) return;
        if (fs::exists(directory / "output"))
            refuse("{} is the file store of another database", quote(directory.native()),
                   Remedy{"set 'files' to a new directory"});
        make_private_directory(directory);
        const std::string id = random_token();
        replace_file(directory / "id", id);
        connection.run(sql::set_store_id, id);
    });
}

}  // namespace

void open_file_store(db::Connection& connection, const fs::path& directory, StoreOwner owner) {
    if (owner == StoreOwner::site) check_store_id(connection, directory);
    open_store() = {directory, owner};
    if (directory.empty()) return;
    for (const fs::path& folder : {directory, directory / "input", directory / "output"}) {
        if (fs::exists(folder)) continue;
        make_private_directory(folder);
        sync_directory_of(folder);
    }
}

bool has_file_store() {
    return !open_store().directory.empty();
}

bool is_personal_store() {
    return open_store().owner == StoreOwner::person;
}

fs::path path_in_store(const std::string& path) {
    if (!has_file_store())
        fail(ErrorKind::conflict, "this service has no file store", Remedy{"set 'files' and restart it"});
    if (!stays_inside(path)) fail(ErrorKind::internal, "{} is not a path in the file store", quote(path));
    return open_store().directory / path;
}

std::string stored_path_of_input(const std::string& digest, std::int64_t id) {
    return fmt::format("input/{}.{}", digest, id);
}

std::string stored_path_of_output(const AttemptKey& attempt, int output_number) {
    return fmt::format("output/{}/{}.{}-{:x}.{}", number(attempt.job), attempt.index, attempt.number,
                       static_cast<std::uint64_t>(attempt.token), output_number);
}

bool has_room_in_store(std::int64_t bytes) {
    std::error_code unknown;
    const fs::space_info space = fs::space(open_store().directory, unknown);
    const auto margin = std::min(static_cast<std::int64_t>(space.capacity / 10), 512 * mebibyte);
    return unknown || static_cast<std::int64_t>(space.available) - bytes >= margin;
}

void check_room_in_store(std::int64_t bytes) {
    if (has_room_in_store(bytes)) return;
    fail(ErrorKind::too_large, "the gateway's file store has no room for {}", format_size(bytes),
         Remedy{"purge jobs, or free some of its disk"});
}

void write_to_store(int fd, std::int64_t offset, std::string_view bytes, const fs::path& path) {
    write_at(fd, offset, bytes, path);
    ::sync_file_range(fd, offset, std::ssize(bytes), SYNC_FILE_RANGE_WRITE);
}

void sync_directory_of(const fs::path& path) {
    sync_to_disk(open_file(path.parent_path(), O_RDONLY | O_DIRECTORY).get(), path);
}

void remove_discarded_files(db::Connection& connection) {
    constexpr int paths_at_once = 1000;
    while (has_file_store()) {
        auto paths = connection.run(sql::read_discarded_paths, paths_at_once).first_column<std::string>();
        if (paths.empty()) return;
        // What cannot be removed now stays listed, for the next time.
        std::erase_if(paths, [](const std::string& path) {
            remove_tree(path_in_store(path));
            std::error_code error;
            return fs::exists(path_in_store(path), error) || error;
        });
        connection.run(sql::forget_discarded_paths, db::column(paths));
        if (std::ssize(paths) < paths_at_once) return;
    }
}

std::string ChunkReader::read(db::Row& row, std::int64_t offset, std::int64_t skip, std::int64_t most) {
    const auto data = row.next<std::string_view>();
    const auto stored_path = row.next<std::optional<std::string>>();
    const std::int64_t size = row.next<std::optional<std::int64_t>>().value_or(std::ssize(data));
    const std::int64_t wanted = std::min(size - skip, most);
    if (wanted <= 0) return "";
    if (!stored_path) return std::string{data.substr(skip, wanted)};
    const fs::path path = path_in_store(*stored_path);
    if (open_path_ != *stored_path) file_ = Fd{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
    open_path_ = *stored_path;
    const bool is_there = file_ && ::lseek(file_.get(), offset + skip, SEEK_SET) >= 0;
    std::string bytes = is_there ? read_up_to(file_.get(), wanted, path) : "";
    if (std::ssize(bytes) < wanted) {
        fail(ErrorKind::not_found,
             "the gateway's file store lacks {}: it was purged, or not restored with the database",
             quote(*stored_path));
    }
    return bytes;
}

}  // namespace htcgrid::store
