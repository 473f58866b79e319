// Converts the model to and from JSON. json.cpp and admin.cpp list the types that these templates serve.
#pragma once

#include <string>
#include <string_view>

#include <htcgrid/task.hpp>

namespace htcgrid::api {

/// An object of counts, such as {"files": 3}.
using NamedCounts = std::map<std::string, std::int64_t>;

/// The result is one line, and is always valid UTF-8.
template <class Message>
[[nodiscard]] std::string to_json(const Message& message);

/// Parses a client's request. Its size and depth are limited, and an unknown field is refused.
template <class Message>
[[nodiscard]] Message parse_request(std::string text);

/// Parses a gateway's reply. The gateway may be newer than we are, so an unknown field is ignored.
template <class Message>
[[nodiscard]] Message parse_reply(std::string_view text);

/// Reads one line of a file of tasks, as strictly as a request.
[[nodiscard]] TaskSpec parse_task(std::string_view text);

}  // namespace htcgrid::api
