// URLs, by Boost.URL. They are taken as people write them, with spaces and other bytes unescaped.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "libhtcgrid/base/network.hpp"

namespace htcgrid {

struct Url {
    std::string scheme;
    Address address;   ///< The port is 0 if the URL names none and its scheme has no default.
    std::string path;  ///< The path is still percent-encoded.
};

/// Throws unless the URL has a scheme and a host.
[[nodiscard]] Url parse_url(const std::string& text);

/// Returns the decoded value of a parameter in a query such as "a=1&b=2".
[[nodiscard]] std::optional<std::string> query_parameter(std::string_view query, std::string_view name);

/// Slashes, and other characters that are safe in a URL's path, stay as they are.
[[nodiscard]] std::string percent_encode(std::string_view path);
/// A % that starts no escape stands for itself.
[[nodiscard]] std::string percent_decode(std::string_view text);

}  // namespace htcgrid
