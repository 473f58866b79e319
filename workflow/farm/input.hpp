#pragma once

#include <optional>
#include <string>

#include <htcgrid/task.hpp>

#include "libhtcgrid/base/files.hpp"
#include "workflow/farm/unpacker.hpp"

namespace htcgrid::workflow {

/// Reads a file, or standard input for "-". It unpacks it, and drops a byte-order mark.
class Input {
public:
    explicit Input(const std::string& path);
    Input(const Input&) = delete;
    Input& operator=(const Input&) = delete;
    ~Input() = default;

    /// Returns the next bytes, which are valid until the next call, or none at the end. Throws if the file is
    /// cut short or damaged.
    [[nodiscard]] std::string_view read();

    /// Returns the input's name for use in messages.
    [[nodiscard]] const std::string& name() const { return name_; }
    /// The size and the position count stored bytes, before unpacking. A pipe has no size.
    [[nodiscard]] std::optional<std::int64_t> size() const { return size_; }
    [[nodiscard]] std::int64_t position() const { return fetched_; }
    /// Returns a string that changes when the file is written to.
    [[nodiscard]] std::string stamp() const { return shared_stamp(file_.get()); }
    [[nodiscard]] int fd() const { return file_.get(); }

    /// Where the bytes that `read` returns are, if they are in a file that others can open.
    [[nodiscard]] const std::optional<FileRange>& place() const { return place_; }

private:
    std::string_view read_stored();

    std::string name_;
    Fd file_;
    std::optional<std::int64_t> size_;
    std::optional<FileRange> place_;
    std::int64_t fetched_ = 0;
    std::string stored_;
    bool is_stored_unread_ = false;
    ByteSource unpacked_;
    bool has_begun_ = false;
};

}  // namespace htcgrid::workflow
