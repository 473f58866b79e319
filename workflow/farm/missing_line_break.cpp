#include "workflow/farm/missing_line_break.hpp"

#include <algorithm>
#include <cctype>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::workflow {
namespace {

constexpr std::size_t bytes_to_keep = 4 * kibibyte;

bool is_text(std::string_view bytes) {
    // Bytes that were cut from a longer result may begin within a character.
    const bool is_cut = bytes.size() == bytes_to_keep;
    while (is_cut && !bytes.empty() && (static_cast<unsigned char>(bytes.front()) & 0xC0U) == 0x80U)
        bytes.remove_prefix(1);
    const auto is_control = [](unsigned char byte) {
        return std::iscntrl(byte) != 0 && byte != '\t' && byte != '\n' && byte != '\r' && byte != '\x1b';
    };
    return is_utf8(bytes) && std::ranges::none_of(bytes, is_control);
}

std::string_view last_bytes_of(std::string_view text) {
    return text.substr(text.size() - std::min(text.size(), bytes_to_keep));
}

}  // namespace

void MissingLineBreak::take(std::string_view piece) {
    if (end_.empty()) begins_with_line_break_ = piece.starts_with('\n') || piece.starts_with("\r\n");
    if (const std::size_t last = piece.rfind('\n'); last != std::string_view::npos)
        line_break_ = piece.substr(0, last).ends_with('\r') ? "\r\n" : "\n";
    end_ += last_bytes_of(piece);
    end_.erase(0, end_.size() - last_bytes_of(end_).size());
}

std::string_view MissingLineBreak::text() const {
    const bool is_open = !end_.empty() && !end_.ends_with('\n') && !end_.ends_with('\r');
    return is_open && !begins_with_line_break_ && is_text(end_) ? line_break_ : "";
}

}  // namespace htcgrid::workflow
