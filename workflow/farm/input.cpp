#include "workflow/farm/input.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <utility>

#include "libhtcgrid/base/encoding.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::workflow {
namespace {

void refuse_other_encodings(std::string_view start) {
    constexpr auto known = std::to_array<std::pair<std::string_view, const char*>>(
        {{"PK\x03\x04", "unzip -p"}, {"\xff\xfe", "iconv -f UTF-16"}, {"\xfe\xff", "iconv -f UTF-16"}});
    for (const auto& [mark, remedy] : known) {
        if (start.starts_with(mark))
            refuse("it is not plain text", Remedy{"pipe it through '{}' into 'htcgrid farm -i -'", remedy});
    }
    if (const std::string_view inner = compression_of(start); !inner.empty())
        refuse("it is compressed twice, the first time by {}", inner,
               Remedy{"undo the outer compression, and pipe the result into 'htcgrid farm -i -'"});
}

}  // namespace

Input::Input(const std::string& path)
    : name_{path == "-" ? "standard input" : printable(path)},
      file_{path == "-" ? Fd{::dup(STDIN_FILENO)} : open_file(path, O_RDONLY)},
      unpacked_{[this] { return read_stored(); }} {
    if (struct stat status{}; ::fstat(file_.get(), &status) == 0 && S_ISREG(status.st_mode))
        size_ = status.st_size;
    const std::string_view compression = compression_of(read_stored());
    is_stored_unread_ = true;
    if (compression == "gzip") {
        unpacked_ = unpack_gzip(unpacked_);
    } else if (!compression.empty()) {
        unpacked_ = unpack_with_libarchive(unpacked_, compression);
    } else if (path != "-" && size_ > 0) {
        std::error_code has_no_name;
        const fs::path real_path = fs::canonical(path, has_no_name);
        const std::int64_t offset = stored_.starts_with(byte_order_mark) ? std::ssize(byte_order_mark) : 0;
        if (!has_no_name) place_ = FileRange{real_path, offset, size_.value_or(0) - offset, stamp()};
    }
}

std::string_view Input::read_stored() {
    if (std::exchange(is_stored_unread_, false)) return stored_;
    stored_ = read_up_to(file_.get(), 256 * kibibyte, name_);
    fetched_ += std::ssize(stored_);
    return stored_;
}

std::string_view Input::read() {
    const std::string_view piece = unpacked_();
    if (std::exchange(has_begun_, true)) return piece;
    refuse_other_encodings(piece);
    if (piece == byte_order_mark) return unpacked_();
    return piece.substr(piece.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
}

}  // namespace htcgrid::workflow
