// These checks keep other web pages and other accounts away from a port that a browser can reach.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "server/http/http.hpp"

namespace htcgrid::server {

/// Returns an error if the request comes from a page of another origin, or from one whose host name merely
/// resolves to our loopback address.
[[nodiscard]] std::optional<Error> origin_error(const Request& request);

/// Throws unless a request to the page's port comes from the account `owner` or from root, as it does from
/// the owner's browser or ssh tunnel. So a link or login that has reached another account is of no use to it.
void check_own_connection(const Peer& peer, const std::string& owner);

/// Returns the headers that every reply on a TCP port carries.
[[nodiscard]] std::vector<std::pair<const char*, std::string>> headers_for_browsers();

}  // namespace htcgrid::server
