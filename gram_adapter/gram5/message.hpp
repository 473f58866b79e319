// GRAM5's messages. They look like HTTP, but GRAM5 clients accept only one exact form.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "gram_adapter/language/gram_error.hpp"

namespace htcgrid::gram5 {

using gram::Code;
using gram::GramError;

inline constexpr std::string_view content_type = "application/x-globus-gram";

struct Message {
    std::string target;
    std::string host;
    std::string body;
};

/// Returns nothing until the bytes hold a whole request. Throws a GramError if they never will.
[[nodiscard]] std::optional<Message> parse_message(std::string_view bytes);

struct Body {
    std::map<std::string, std::string> fields;
    std::string query;  ///< The line that is only a value, such as "status".

    [[nodiscard]] std::string field(const std::string& name) const;
};

/// Throws a GramError if the text is malformed.
[[nodiscard]] Body parse_body(std::string_view text);

/// Builds a message body. The fields keep their order, which clients depend on.
class BodyWriter {
public:
    BodyWriter& plain(std::string_view name, std::string_view value);
    BodyWriter& number(std::string_view name, int value) { return plain(name, std::to_string(value)); }
    /// Every optional field must be quoted.
    BodyWriter& quoted(std::string_view name, std::string_view value);

    [[nodiscard]] std::string finish() const { return text_ + '\0'; }

private:
    std::string text_ = "protocol-version: 2\r\n";
};

[[nodiscard]] std::string frame_reply(std::string_view body);
/// Clients understand the statuses 400, 403, 404 and 500.
[[nodiscard]] std::string frame_refusal(int status);

}  // namespace htcgrid::gram5
