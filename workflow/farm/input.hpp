#pragma once

#include <memory>
#include <optional>
#include <string>

#include "libhtcgrid/base/files.hpp"

struct z_stream_s;  // NOLINT(readability-identifier-naming): the name is zlib's

namespace htcgrid::workflow {

/// Reads a file, or standard input for "-". It unpacks gzip, and drops a byte-order mark.
class Input {
public:
    explicit Input(const std::string& path);

    /// Returns the next bytes, which are valid until the next call, or none at the end. Throws if the file is
    /// cut short or damaged.
    [[nodiscard]] std::string_view read();

    /// Returns the input's name for use in messages.
    [[nodiscard]] const std::string& name() const { return name_; }
    /// The size and the position count stored bytes, before unpacking. A pipe has no size.
    [[nodiscard]] std::optional<std::int64_t> size() const { return size_; }
    [[nodiscard]] std::int64_t position() const;
    /// Returns a string that changes when the file is written to.
    [[nodiscard]] std::string stamp() const;

private:
    void fetch();
    std::string_view next_piece();
    std::string_view unpack();

    std::string name_;
    Fd file_;
    std::optional<std::int64_t> size_;
    std::int64_t fetched_ = 0;
    std::string stored_;
    std::string_view unread_;
    std::string unpacked_;
    std::shared_ptr<z_stream_s> gzip_;
    bool is_within_member_ = false;
    bool is_bgzip_ = false;  ///< A bgzip file has small members, so it can be cut short between two.
    bool was_last_member_empty_ = false;
    bool has_begun_ = false;
};

}  // namespace htcgrid::workflow
