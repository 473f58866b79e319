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
    std::string escaped;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const bool is_escape = text[at] == '%' && hex_byte(text.substr(at + 1));
        escaped += is_escape ? "%" : urls::encode(text.substr(at, 1), allowed);
    }
    return escaped;
}

/// Returns "" if the text does not begin with a scheme.
std::string scheme_in(std::string_view text) {
    const auto url = urls::parse_uri(text.substr(0, text.find(':') + 1));
    return url ? lower_case(url->scheme()) : "";
}

struct Authority {
    std::string host;
    std::optional<std::uint16_t> port;
    bool has_user = false;
};

/// Parses the part of a URL between "//" and its path.
std::optional<Authority> parse_authority(std::string_view text) {
    // Boost 1.81 takes a name such as 10.0.0.1.example.org for an IPv4 address, unless its dots are escaped.
    const bool is_ipv6 = text.find('[') != std::string_view::npos;
    const std::string escaped = is_ipv6 ? std::string{text} : replace_all(well_formed(text), ".", "%2E");
    const auto parts = urls::parse_authority(escaped);
    if (!parts) return std::nullopt;
    Authority authority{parts->host_address(), to_integer<std::uint16_t>(parts->port()),
                        parts->has_userinfo()};
    const std::string& host = authority.host;
    if (host.empty() || printable(host) != host || host.find(' ') != std::string::npos ||
        (!authority.port && !parts->port().empty()))
        return std::nullopt;
    return authority;
}

}  // namespace

std::optional<Address> try_parse_address(std::string_view text, std::optional<std::uint16_t> default_port) {
    // An IPv6 address may lack its brackets or have a zone, as in "[fe80::1%eth0]:80". A URL allows neither.
    const std::size_t colon = text.rfind(':');
    const std::string ip = replace_all(replace_all(text.substr(0, colon), "[", ""), "]", "");
    if (const auto port = to_integer<std::uint16_t>(text.substr(colon + 1)); port && parse_ip(ip))
        return Address{ip, *port};
    const std::optional<Authority> authority = parse_authority(text);
    if (!authority || authority->has_user) return std::nullopt;
    const std::optional<std::uint16_t> port = authority->port ? authority->port : default_port;
    return port ? std::optional{Address{authority->host, *port}} : std::nullopt;
}

Address parse_address(std::string_view text) {
    std::optional<Address> address = try_parse_address(text);
    if (!address) refuse("{} is not an address", quote(text), Remedy{"write HOST:PORT, or [IPV6]:PORT"});
    return std::move(*address);
}

bool is_url(std::string_view text) {
    const std::string scheme = scheme_in(text);
    return !scheme.empty() && text.substr(scheme.size()).starts_with("://");
}

std::optional<Url> try_parse_url(std::string_view text) {
    if (!is_url(text) || printable(text) != text) return std::nullopt;
    const std::string scheme = scheme_in(text);
    // The authority is parsed by itself, because Boost 1.81 would take the x of "HOST:80x" for a path.
    const std::string_view rest = text.substr(scheme.size() + std::string_view{"://"}.size());
    const std::string_view authority_text = rest.substr(0, rest.find_first_of("/?#"));
    const std::optional<Authority> authority = parse_authority(authority_text);
    const std::string without_host = "//" + well_formed(rest.substr(authority_text.size()));
    const auto url = urls::parse_relative_ref(without_host);
    if (!authority || !url) return std::nullopt;
    const std::uint16_t port = authority->port.value_or(urls::default_port(urls::string_to_scheme(scheme)));
    return Url{.scheme = scheme,
               .address = {authority->host, port},
               .path = url->encoded_path().empty() ? "/" : std::string{url->encoded_path()}};
}

Url parse_url(std::string_view text) {
    std::optional<Url> url = try_parse_url(text);
    if (!url) refuse("{} is not a URL such as https://HOST:PORT", quote(text));
    return std::move(*url);
}

std::optional<Scheme> scheme_of(std::string_view url) {
    const std::string scheme = scheme_in(url);
    return url.substr(scheme.size()).starts_with(":/") ? find_name<Scheme>(scheme) : std::nullopt;
}

std::string url_of_path(const std::string& path) {
    return "file://" + percent_encode(path);
}

std::string path_of_file_url(std::string_view text) {
    // People write a file's name into such a URL as it is, so ? and # belong to the path.
    const std::string escaped = replace_all(replace_all(well_formed(text), "?", "%3F"), "#", "%23");
    const auto url = urls::parse_uri(escaped);
    if (!url || !url->is_path_absolute() || !is_one_of(url->encoded_authority(), {"", "localhost"}))
        refuse("{} names a host, and a file URL means the job's own", quote(text),
               Remedy{"write file:///PATH"});
    std::string path = url->path();
    if (path.find('\0') != std::string::npos) refuse("{} holds a NUL byte", quote(text), Remedy{"remove it"});
    while (path.starts_with("//")) path.erase(0, 1);
    return path;
}

std::string file_name_in(std::string_view url) {
    const bool may_have_query = scheme_of(url) == Scheme::http || scheme_of(url) == Scheme::https;
    const std::optional<Url> parts = may_have_query ? try_parse_url(url) : std::nullopt;
    return std::string{split(parts ? std::string_view{parts->path} : url, '/').back()};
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
