// The bodies by which a browser logs in to the status page. See docs/security.md.
#pragma once

#include <optional>
#include <string>

#include <htcgrid/status.hpp>

namespace htcgrid::api {

struct Link {
    std::string code;
    Timestamp expires;
    std::optional<int> port;  ///< On the gateway's loopback. Absent over HTTPS, which has the page itself.
};

/// What `htcgrid web` prints.
struct PageAddress {
    std::string url;
    std::optional<int> port;
    Timestamp expires;
};

struct LoginRequest {
    std::string code;
};

struct Login {
    std::string token;
    std::string user;
    Timestamp expires;
};

}  // namespace htcgrid::api
