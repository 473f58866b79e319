#include "server/http/page_port.hpp"

#include "libhtcgrid/config/log.hpp"

namespace htcgrid::server {

PagePort::PagePort(net::EventLoop& loop, HttpHandlers handlers, Options options)
    : loop_{loop}, handlers_{std::move(handlers)}, options_{std::move(options)} {
    if (options_.opens_at_once) open();
}

std::uint16_t PagePort::open() {
    const std::scoped_lock lock{mutex_};
    if (!listener_) {
        options_.choose([&](std::uint16_t port) {
            listener_ = listen_for_http(loop_, LoopbackEndpoint{port}, handlers_);
            port_ = port;
        });
        log::info("the status page is at http://127.0.0.1:{}", port_);
    }
    return port_;
}

}  // namespace htcgrid::server
