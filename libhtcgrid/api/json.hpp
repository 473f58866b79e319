// The JSON form of the model. json.cpp lists the types that these exist for.
#pragma once

#include <string>
#include <string_view>

namespace htcgrid::api {

/// On one line, and always valid UTF-8.
template <class Message>
[[nodiscard]] std::string to_json(const Message& message);

/// For what a client sends: size and depth are limited, and an unknown field is refused.
template <class Message>
[[nodiscard]] Message parse_request(std::string text);

/// For what a gateway answers: it may be newer, so an unknown field is passed over.
template <class Message>
[[nodiscard]] Message parse_reply(std::string_view text);

}  // namespace htcgrid::api
