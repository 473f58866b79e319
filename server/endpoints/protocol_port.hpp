#pragma once

#include <thread>

#include "server/endpoints/gateway.hpp"

namespace htcgrid::server {

/// The listener of a grid protocol that has its own port, with threads and database connections of its own.
class ProtocolPort {
public:
    /// It has the address, the certificates and the limits of that HTTPS listener. Throws an Error of kind
    /// `conflict` if the port is taken.
    ProtocolPort(const gram::Protocol& protocol, const Gateway::Options& https, std::uint16_t port,
                 db::HintBus& hints);

private:
    void serve(gram::ProtocolSession& session, const Peer& peer, store::Database& database);

    std::string_view protocol_name_;
    std::shared_ptr<RateLimit> rate_limit_;  ///< It is null if there is no limit.
    Authenticator authenticator_;
    AnonymousRateLimit anonymous_limit_;
    net::EventLoop loop_;
    WorkerPool workers_;
    std::shared_ptr<void> listener_;
    std::jthread thread_;
};

}  // namespace htcgrid::server
