#include "server/http/browser_security.hpp"

#include <ctime>

#include <fmt/chrono.h>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/url.hpp"

namespace htcgrid::server {
namespace {

/// Any port is accepted, since a tunnel may begin at a different one.
bool names_loopback(std::string_view host_header) {
    const std::string host = lower_case(try_parse_address(host_header, 0).value_or(Address{}).host);
    return is_one_of(host, {"127.0.0.1", "localhost", "::1"}) || host.ends_with(".localhost");
}

}  // namespace

std::optional<Error> origin_error(const Request& request) {
    const Peer& peer = *request.peer;
    if (peer.uid) return std::nullopt;
    if (peer.is_plain && !names_loopback(request.host))
        return Error{ErrorKind::forbidden,
                     "the status page is served only as 127.0.0.1, localhost or NAME.localhost"};
    const std::string own = (peer.is_plain ? "http://" : "https://") + request.host;
    if (request.origin && lower_case(*request.origin) != lower_case(own))
        return Error{ErrorKind::forbidden, "requests from other web pages are refused"};
    return std::nullopt;
}

void check_own_connection(const Peer& peer, const std::string& owner) {
    if (!peer.loopback_uid || *peer.loopback_uid == 0 || account_of(*peer.loopback_uid).name == owner) return;
    fail(ErrorKind::forbidden, "that link is for the account {}", quote(owner),
         Remedy{"open a new one in that account's browser, or through its ssh tunnel"});
}

std::vector<std::pair<const char*, std::string>> headers_for_browsers() {
    return {
        {"Content-Security-Policy",
         "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
         "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"},
        {"X-Content-Type-Options", "nosniff"},
        {"X-Frame-Options", "DENY"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Cross-Origin-Opener-Policy", "same-origin"},
        {"Cache-Control", "no-store"},
        // The page goes by our clock, if the browser's is wrong.
        {"Date", fmt::format("{:%a, %d %b %Y %H:%M:%S} GMT", fmt::gmtime(std::time(nullptr)))}};
}

}  // namespace htcgrid::server
