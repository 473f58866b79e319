// A farm's files: the results in OUTPUT, the records of failed shards in OUTPUT.failed, and the progress of
// both in OUTPUT.farm. The last is written after the others are on disk, so whatever they hold beyond its
// mark can be cut off and made again. A farm with a key leaves its last progress in OUTPUT.farm-done.
#pragma once

#include <memory>

#include "libhtcgrid/base/files.hpp"
#include "schemas/workflow.pb.h"

namespace htcgrid::workflow {

/// Appends to a file, and has the disk begin to store it meanwhile.
class FileAppender {
public:
    /// Makes the file, or cuts it to that size.
    FileAppender(fs::path path, std::int64_t size);

    void write(std::string_view bytes);
    /// Appends the bytes from `first` up to `end` of another file.
    void copy(const fs::path& from, std::int64_t first, std::int64_t end);
    void sync();
    /// Throws if somebody else has changed the length of the file, or has removed or replaced it.
    void check_untouched() const;
    [[nodiscard]] std::int64_t size() const { return size_; }

private:
    void flush();

    fs::path path_;
    Fd file_;
    std::string unwritten_;
    std::int64_t size_;
};

/// Returns 0 if there is no such file.
[[nodiscard]] std::int64_t length_of(const fs::path& path);

class FarmFiles {
public:
    /// Locks the output and reads the progress, if they exist. It throws a conflict if another farm has the
    /// lock. A finished farm's progress is read only if that farm had this key.
    explicit FarmFiles(fs::path output, const std::string& key = {});

    [[nodiscard]] const fs::path& output_path() const { return output_path_; }
    [[nodiscard]] fs::path path(const char* suffix) const { return output_path_.native() + suffix; }
    /// Its recipe is empty if there was no file.
    [[nodiscard]] wire::FarmState& state() { return state_; }
    [[nodiscard]] const wire::FarmState& state() const { return state_; }

    /// Whether the output has the result of every shard of the input.
    [[nodiscard]] bool is_complete() const { return state_.is_at_end() && state_.failures().empty(); }

    /// Says how the output differs from what the state describes, if it does.
    [[nodiscard]] std::optional<std::string> change_of_output() const;

    /// OUTPUT.failed is written anew by each run, and takes its name with `open`.
    void add_failed_records(std::string_view bytes);

    /// Call this before the first result is written. Until then no file that the user knows has changed.
    void open();
    [[nodiscard]] bool is_open() const { return output_ != nullptr; }
    void write(std::string_view bytes) { output_->write(bytes); }
    [[nodiscard]] std::int64_t written() const { return output_->size(); }
    void save();

    /// Saves the state, and with it puts OUTPUT.next and OUTPUT.failed.next in the place of the two files.
    void replace_by_next_files();

    /// Call this after the last shard. If none has failed, OUTPUT.farm is removed.
    void finish();

private:
    void rename_next_files();

    fs::path output_path_;
    wire::FarmState state_;
    Fd lock_;
    std::unique_ptr<FileAppender> output_;
    std::optional<TemporaryFile> failed_draft_;
    std::optional<FileAppender> failed_;
};

}  // namespace htcgrid::workflow
