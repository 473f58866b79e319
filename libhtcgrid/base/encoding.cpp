#include "libhtcgrid/base/encoding.hpp"

#include <iconv.h>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"

namespace htcgrid {

std::string to_utf8(std::string_view content, const char* declared) {
    // A list of file names may begin with these two bytes, but it has no NUL.
    const bool is_utf16 = (content.starts_with("\xff\xfe") || content.starts_with("\xfe\xff")) &&
                          content.find('\0') != std::string_view::npos;
    const char* const encoding = is_utf16 ? "UTF-16" : declared;
    if (encoding == nullptr)
        return std::string{content.substr(content.starts_with(byte_order_mark) ? byte_order_mark.size() : 0)};
    std::string input{content};
    std::string output(2 * input.size(), '\0');
    char* next_in = input.data();
    char* next_out = output.data();
    std::size_t unread = input.size();
    std::size_t room = output.size();
    const Owned<void, iconv_close> converter{::iconv_open("UTF-8", encoding)};
    ::iconv(converter.get(), &next_in, &unread, &next_out, &room);
    if (unread > 0) refuse("the text is not valid {}", encoding, Remedy{"save it as UTF-8"});
    output.resize(output.size() - room);
    return output;
}

std::string plain_text(std::string_view content) {
    const std::string converted = to_utf8(content);
    content = converted;
    const char line_end = content.find('\n') == std::string_view::npos ? '\r' : '\n';
    std::string text;
    text.reserve(content.size() + 1);
    for (std::size_t start = 0; start <= content.size();) {
        std::string_view line = content.substr(start, content.find(line_end, start) - start);
        start += line.size() + 1;
        // Files that were joined with cat have a byte-order mark at the start of each.
        while (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
        while (line.ends_with('\r')) line.remove_suffix(1);
        text.append(line).push_back('\n');
    }
    if (content.ends_with(line_end)) text.pop_back();
    return text;
}

}  // namespace htcgrid
