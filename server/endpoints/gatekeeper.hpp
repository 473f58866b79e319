#pragma once

#include <thread>

#include "gram_adapter/gram5/protocol.hpp"
#include "server/endpoints/gateway.hpp"

namespace htcgrid::server {

/// The GRAM5 listener, with threads and database connections of its own.
class Gatekeeper {
public:
    /// It has the address, the certificates and the limits of that HTTPS listener. Throws an Error of kind
    /// `conflict` if the port is taken.
    Gatekeeper(const Gateway::Options& https, std::uint16_t port, db::HintBus& hints);

private:
    [[nodiscard]] gram5::Reply serve(const gram5::Request& request, const Peer& peer,
                                     store::Database& database);

    std::shared_ptr<RateLimit> rate_limit_;  ///< It is null if there is no limit.
    gram5::Context context_;
    Authenticator authenticator_;
    AnonymousRateLimit anonymous_limit_;
    net::EventLoop loop_;
    WorkerPool workers_;
    std::shared_ptr<void> listener_;
    std::jthread thread_;
};

}  // namespace htcgrid::server
