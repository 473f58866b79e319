#include "libhtcgrid/base/url.hpp"

#include <boost/url.hpp>
#include <boost/version.hpp>
#if BOOST_VERSION < 108200
#include <boost/url/src.hpp>
#endif

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid {
namespace {

namespace urls = boost::urls;

/// Escapes the bytes that no URL may hold, and each % that starts no escape.
std::string well_formed(std::string_view text) {
    constexpr auto allowed = urls::pchars + urls::grammar::lut_chars{"/?#"};
    const std::size_t authority = text.find("://");
    // Brackets are allowed only around an IPv6 address.
    const std::size_t authority_end = authority == std::string_view::npos ? 0 : text.find('/', authority + 3);
    std::string escaped;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const bool is_kept = (text[at] == '%' && hex_byte(text.substr(at + 1))) ||
                             ((text[at] == '[' || text[at] == ']') && at < authority_end);
        escaped += is_kept ? std::string(1, text[at]) : urls::encode(text.substr(at, 1), allowed);
    }
    return escaped;
}

}  // namespace

Url parse_url(const std::string& text) {
    const std::string escaped = well_formed(text);
    const auto url = urls::parse_uri(escaped);
    if (!url || url->host().empty() || printable(text) != text ||
        url->host().find(' ') != std::string::npos ||
        (!url->port().empty() && !to_integer<std::uint16_t>(url->port())))
        refuse("{} is not a URL such as https://HOST:PORT", quote(text));
    return {.scheme = lower_case(url->scheme()),
            .address = {url->host_address(),
                        url->port().empty() ? urls::default_port(url->scheme_id()) : url->port_number()},
            .path = url->encoded_path().empty() ? "/" : std::string{url->encoded_path()}};
}

std::optional<std::string> query_parameter(std::string_view query, std::string_view name) {
    urls::url url;
    url.set_encoded_query(well_formed(query));
    const auto found = url.params().find(name);
    return found == url.params().end() ? std::nullopt : std::optional{(*found).value};
}

std::string percent_encode(std::string_view path) {
    return urls::encode(path, urls::unreserved_chars + urls::grammar::lut_chars{"/+,=@"});
}

std::string percent_decode(std::string_view text) {
    return urls::pct_string_view{well_formed(text)}.decode();
}

}  // namespace htcgrid
