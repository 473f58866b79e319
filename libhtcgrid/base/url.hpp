// URLs and addresses, by Boost.URL. They are taken as people write them, with spaces and other bytes
// unescaped.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "libhtcgrid/base/names.hpp"
#include "libhtcgrid/base/network.hpp"

namespace htcgrid {

struct Url {
    std::string scheme;
    Address address;   ///< The port is 0 if the URL names none and its scheme has no default.
    std::string path;  ///< The path is still percent-encoded.
};

/// Parses "HOST:PORT" or "[IPV6]:PORT". The port may be left out if there is a default.
[[nodiscard]] std::optional<Address> try_parse_address(std::string_view text,
                                                       std::optional<std::uint16_t> default_port = {});
[[nodiscard]] Address parse_address(std::string_view text);

/// Whether the text begins with a scheme and "://".
[[nodiscard]] bool is_url(std::string_view text);

/// These two accept only a URL that has a scheme and a host.
[[nodiscard]] std::optional<Url> try_parse_url(std::string_view text);
[[nodiscard]] Url parse_url(std::string_view text);

/// The schemes by which files are copied.
enum class Scheme { file, http, https, gsiftp };

template <>
struct Names<Scheme> {
    static constexpr std::array words{"file", "http", "https", "gsiftp"};
};

[[nodiscard]] std::optional<Scheme> scheme_of(std::string_view url);

[[nodiscard]] std::string url_of_path(const std::string& path);

/// Throws if the URL names a host, or no absolute path.
[[nodiscard]] std::string path_of_file_url(std::string_view text);

/// Returns the last component of the URL's path, still percent-encoded.
[[nodiscard]] std::string file_name_in(std::string_view url);

/// Returns the decoded value of a parameter in a query such as "a=1&b=2".
[[nodiscard]] std::optional<std::string> query_parameter(std::string_view query, std::string_view name);

/// Slashes, and other characters that are safe in a URL's path, stay as they are.
[[nodiscard]] std::string percent_encode(std::string_view path);
/// A % that starts no escape stands for itself.
[[nodiscard]] std::string percent_decode(std::string_view text);

}  // namespace htcgrid
