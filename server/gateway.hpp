#pragma once

#include <thread>

#include "libhtcgrid/api/messages.hpp"
#include "libhtcgrid/db/hint_bus.hpp"
#include "libhtcgrid/system/host.hpp"
#include "server/routes.hpp"
#include "server/waiters.hpp"

namespace htcgrid::server {

/// The JSON API on a Unix socket, for the user that we are.
class Gateway {
public:
    Gateway(const fs::path& socket, const std::string& conninfo, db::HintBus& hints, ApiContext context);

private:
    void handle(Request request, const Respond& respond);
    void wait(const api::WaitRequest& request, const Respond& respond);

    Account account_;
    ApiContext context_;
    net::EventLoop loop_;
    Workers workers_;
    Waiters waiters_{loop_, workers_};
    HttpServer http_;
    db::HintBus::Subscription subscription_;
    std::jthread thread_;
};

}  // namespace htcgrid::server
