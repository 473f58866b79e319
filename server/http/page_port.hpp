#pragma once

#include <mutex>

#include "server/http/http.hpp"

namespace htcgrid::server {

/// The status page's port. It is plain HTTP on loopback, so that a browser has no certificate to warn of.
class PagePort {
public:
    /// Throws an Error of kind `conflict` if the port is taken.
    using Listen = std::function<void(std::uint16_t)>;

    struct Options {
        bool opens_at_once = false;
        /// Listens on a port of its choice.
        std::function<void(const Listen&)> choose;
    };

    PagePort(net::EventLoop& loop, HttpHandlers handlers, Options options);

    /// Opens the port unless it is open, and returns its number. It is thread-safe.
    std::uint16_t open();

private:
    net::EventLoop& loop_;
    HttpHandlers handlers_;
    Options options_;
    std::mutex mutex_;
    std::uint16_t port_ = 0;
    std::shared_ptr<void> listener_;
};

}  // namespace htcgrid::server
