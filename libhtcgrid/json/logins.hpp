// The request and reply bodies by which a browser logs in to the status page. See docs/operating/security.md.
#pragma once

#include <optional>
#include <string>

#include <htcgrid/status.hpp>

namespace htcgrid::api {

struct Link {
    std::string code;
    Timestamp expires;
    /// The page's port on the gateway's loopback address. It is absent over HTTPS, where the same listener
    /// serves the page.
    std::optional<int> port;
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
