#include "workflow/farm/missing_line_break.hpp"

#include <algorithm>

#include "libhtcgrid/base/limits.hpp"

namespace htcgrid::workflow {
namespace {

constexpr std::size_t bytes_to_keep = 64 * kibibyte;

/// Text in any encoding with 8-bit units has no control characters but tabs, line breaks and colour codes.
bool is_binary(unsigned char byte) {
    return byte < '\t' || (byte > '\r' && byte < ' ' && byte != '\x1b');
}

std::string_view last_bytes_of(std::string_view text) {
    return text.substr(text.size() - std::min(text.size(), bytes_to_keep));
}

}  // namespace

void MissingLineBreak::take(std::string_view piece) {
    if (end_.empty()) begins_with_line_break_ = piece.starts_with('\n') || piece.starts_with("\r\n");
    end_ += last_bytes_of(piece);
    end_.erase(0, end_.size() - last_bytes_of(end_).size());
}

std::string_view MissingLineBreak::text() const {
    const std::size_t last_break = end_.rfind('\n');
    if (last_break == std::string::npos || end_.ends_with('\n') || begins_with_line_break_ ||
        std::ranges::any_of(end_, is_binary))
        return "";
    return std::string_view{end_}.substr(0, last_break).ends_with('\r') ? "\r\n" : "\n";
}

}  // namespace htcgrid::workflow
