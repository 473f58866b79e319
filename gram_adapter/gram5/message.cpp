#include "gram_adapter/gram5/message.hpp"

#include <span>

#include <fmt/core.h>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::gram5 {
namespace {

constexpr std::size_t max_head_size = 8 * kibibyte;
constexpr std::string_view end_of_head = "\r\n\r\n";

[[noreturn]] void refuse_frame(const std::string& cause) {
    throw GramError{Code::protocol_failed, cause};
}

/// JGlobus sends the whole URL.
std::string target_in(std::string_view request_line) {
    const std::vector<std::string_view> words = split(trim(request_line), ' ');
    if (words.size() != 3 || words.front() != "POST") refuse_frame("the request is not a GRAM5 message");
    std::string_view target = words[1];
    if (constexpr std::string_view scheme = "https://"; target.starts_with(scheme))
        target.remove_prefix(std::min(target.find('/', scheme.size()), target.size()));
    return std::string{target};
}

std::string take_value(std::string_view& text) {
    if (!text.starts_with('"')) {
        const std::string_view value = text.substr(0, text.find('\n'));
        text.remove_prefix(value.size());
        return std::string{trim(value)};
    }
    std::string value;
    for (std::size_t at = 1; at < text.size(); ++at) {
        if (text[at] == '"') {
            text.remove_prefix(at + 1);
            return value;
        }
        if (text[at] == '\\' && at + 1 < text.size()) ++at;
        value += text[at];
    }
    throw GramError{Code::bad_body, "a quotation in the message is never closed"};
}

}  // namespace

std::optional<Message> parse_message(std::string_view bytes) {
    const std::size_t head_size = bytes.substr(0, max_head_size).find(end_of_head);
    if (head_size == std::string_view::npos) {
        if (bytes.size() >= max_head_size) refuse_frame("the request's head is longer than the limit of 8K");
        return std::nullopt;
    }
    const std::vector<std::string_view> lines = split(bytes.substr(0, head_size), '\n');
    Message message{.target = target_in(lines.front())};
    std::optional<std::uint64_t> size;
    for (const std::string_view line : std::span{lines}.subspan(1)) {
        const std::size_t colon = line.find(':');
        const std::string name = lower_case(line.substr(0, colon));
        const std::string_view value = trim(line.substr(colon + 1));
        if (name == "host") message.host = value;
        if (name == "content-length") size = to_integer<std::uint64_t>(value);
    }
    if (!size) refuse_frame("the request has no Content-Length");
    if (*size > limits::gram5_body_bytes)
        refuse_frame("the request is larger than the limit of " + format_size(limits::gram5_body_bytes));
    bytes.remove_prefix(head_size + end_of_head.size());
    if (bytes.size() < *size) return std::nullopt;
    message.body = bytes.substr(0, *size);
    return message;
}

std::string Body::field(const std::string& name) const {
    const auto found = fields.find(name);
    return found == fields.end() ? "" : found->second;
}

Body parse_body(std::string_view text) {
    text = text.substr(0, text.find('\0'));
    Body body;
    const auto skip = [&](const char* characters) {
        text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
    };
    for (skip("\r\n"); !text.empty(); skip("\r\n")) {
        const std::size_t end_of_name = text.find_first_of(": \"\n");
        if (end_of_name == std::string_view::npos || text[end_of_name] != ':') {
            body.query = take_value(text);
            continue;
        }
        const std::string name = lower_case(text.substr(0, end_of_name));
        text.remove_prefix(end_of_name + 1);
        skip(" ");
        body.fields[name] = take_value(text);
    }
    return body;
}

BodyWriter& BodyWriter::plain(std::string_view name, std::string_view value) {
    text_ += fmt::format("{}: {}\r\n", name, value);
    return *this;
}

BodyWriter& BodyWriter::quoted(std::string_view name, std::string_view value) {
    constexpr std::size_t longest = 4 * kibibyte;
    const std::string escaped =
        replace_all(replace_all(printable(value.substr(0, longest)), "\\", "\\\\"), "\"", "\\\"");
    return plain(name, fmt::format("\"{}\"", escaped));
}

std::string frame_reply(std::string_view body) {
    return fmt::format("HTTP/1.1 200 OK\r\nContent-Type: {}\r\nContent-Length: {}\r\n\r\n{}", content_type,
                       body.size(), body);
}

std::string frame_refusal(int status) {
    return fmt::format("HTTP/1.1 {} Refused\r\nConnection: Close\r\n\r\n", status);
}

}  // namespace htcgrid::gram5
