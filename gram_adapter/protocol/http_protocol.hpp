// The interface of a grid protocol that is carried by HTTPS. The listener knows a protocol only by this, so
// another one is a new folder and one line in server/service_setup.cpp.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "gram_adapter/protocol/context.hpp"

namespace htcgrid::gram {

struct HttpRequest {
    std::string method;
    std::string base_url;  ///< The gateway's URL as the client knows it: https://HOST:PORT.
    std::string path;
    std::string body;
    IpAddress peer;
    /// Throws an Error of kind `forbidden` if the caller is unknown.
    std::function<const auth::Caller&()> caller;
};

struct HttpReply {
    unsigned status = 200;
    std::string body;
};

struct HttpProtocol {
    std::string_view path_prefix;  ///< The protocol gets the requests whose path begins with this.
    std::int64_t body_limit = 0;
    const char* content_type = nullptr;
    HttpReply (*answer)(const ProtocolContext&, store::Database&, const HttpRequest&) = nullptr;
    /// Formats an error that `answer` has thrown, or with which the listener has refused the request.
    HttpReply (*refusal)(const Error&) = nullptr;
};

}  // namespace htcgrid::gram
