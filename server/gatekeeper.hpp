#pragma once

#include <thread>

#include "gram_adapter/gram5/door.hpp"
#include "libhtcgrid/db/hint_bus.hpp"
#include "server/rate_limit.hpp"
#include "server/visit.hpp"
#include "server/workers.hpp"

namespace htcgrid::server {

/// The GRAM5 listener, with threads and database connections of its own.
class Gatekeeper {
public:
    struct Options {
        std::string conninfo;
        TlsPlace place;
        GridSecurity security;
        gram::DoorContext door;
        std::shared_ptr<RateLimit> rate_limit;  ///< Null for none.
        Admits admits;
    };

    /// Throws an Error of kind `conflict` if the port is taken.
    Gatekeeper(Options options, db::HintBus& hints);

private:
    [[nodiscard]] gram5::Reply serve(const gram5::Request& request, const Peer& peer,
                                     store::Database& database);

    Options options_;
    gram5::Context context_;
    Authenticator authenticator_{options_.security, false, options_.admits};
    Allowance allowance_;
    net::EventLoop loop_;
    Workers workers_;
    std::shared_ptr<void> listener_;
    std::jthread thread_;
};

}  // namespace htcgrid::server
