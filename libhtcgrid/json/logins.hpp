// The request and reply bodies of the status page's logins and drafts. See docs/operating/security.md.
#pragma once

#include <optional>
#include <string>

#include <htcgrid/status.hpp>

#include "libhtcgrid/base/names.hpp"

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
    bool admin = false;  ///< Whether the login may use the page's view for administrators.
};

enum class Form { job, workflow };

struct Draft {
    std::string text;  ///< Only the page knows its format.
};

}  // namespace htcgrid::api

template <>
struct htcgrid::Names<htcgrid::api::Form> {
    static constexpr std::array words{"job", "workflow"};
};
