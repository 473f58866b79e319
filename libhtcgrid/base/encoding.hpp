// Turns the content of a user's text file into UTF-8. Every reader of such a file goes through here.
#pragma once

#include <string>
#include <string_view>

namespace htcgrid {

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// Converts from UTF-16 if the content is marked as that, and otherwise from `declared` if the file's format
/// has a way to declare an encoding. Other bytes stay as they are, since they may be file names. The result
/// has no byte order mark.
[[nodiscard]] std::string to_utf8(std::string_view content, const char* declared = nullptr);

/// This is `to_utf8` for a file of lines. Each line of the result ends with a line feed and nothing else.
[[nodiscard]] std::string plain_text(std::string_view content);

}  // namespace htcgrid
