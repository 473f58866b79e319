// HTTP/1.1 on a Unix socket, by Beast.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include <htcgrid/error.hpp>

#include "launcher/wire/loop.hpp"

namespace htcgrid::server {

struct Request {
    std::string method;
    std::string target;
    std::string body;
    uid_t peer = 0;  ///< As the kernel tells it.
};

struct Response {
    unsigned status = 200;
    std::string body;
    const char* content_type = "application/json";
};

/// Call it once, from any thread.
using Respond = std::function<void(Response)>;

[[nodiscard]] Response error_response(const Error& error);

class HttpServer {
public:
    /// Runs on the loop's thread, and must not block.
    using Handler = std::function<void(Request, Respond)>;

    HttpServer(net::EventLoop& loop, const std::filesystem::path& socket, Handler handler);
    HttpServer(const HttpServer&) = delete;
    HttpServer& operator=(const HttpServer&) = delete;
    ~HttpServer();

private:
    class Listener;
    std::unique_ptr<Listener> listener_;
};

}  // namespace htcgrid::server
