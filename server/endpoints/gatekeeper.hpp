#pragma once

#include <thread>

#include "gram_adapter/gram5/protocol.hpp"
#include "libhtcgrid/db/hint_bus.hpp"
#include "server/api/rate_limit.hpp"
#include "server/api/request_identity.hpp"
#include "server/background/worker_pool.hpp"

namespace htcgrid::server {

/// The GRAM5 listener, with threads and database connections of its own.
class Gatekeeper {
public:
    struct Options {
        std::string conninfo;
        TlsEndpoint endpoint;
        GridSecurity security;
        gram::ProtocolContext grid_context;
        std::shared_ptr<RateLimit> rate_limit;  ///< It is null if there is no limit.
        AccountFilter admits;
    };

    /// Throws an Error of kind `conflict` if the port is taken.
    Gatekeeper(Options options, db::HintBus& hints);

private:
    [[nodiscard]] gram5::Reply serve(const gram5::Request& request, const Peer& peer,
                                     store::Database& database);

    Options options_;
    gram5::Context context_;
    Authenticator authenticator_{options_.security, false, options_.admits};
    AnonymousRateLimit anonymous_limit_;
    net::EventLoop loop_;
    WorkerPool workers_;
    std::shared_ptr<void> listener_;
    std::jthread thread_;
};

}  // namespace htcgrid::server
