#pragma once

#include <memory>
#include <optional>

#include "libhtcgrid/config/log.hpp"
#include "seg/notifier.hpp"
#include "server/endpoints/gateway.hpp"
#include "server/endpoints/protocol_port.hpp"
#include "server/personal/state_files.hpp"

namespace htcgrid::server {

/// The HTTPS and GRAM5 listeners and the notifier, open for as long as the home's GridConfig asks for them.
class GridListeners {
public:
    GridListeners(Home home, std::string conninfo, ApiContext api, db::HintBus& hints)
        : home_{std::move(home)}, conninfo_{std::move(conninfo)}, api_{std::move(api)}, hints_{hints} {}

    /// Opens or closes them, or reopens them for a new configuration or host certificate. If they cannot
    /// open, the rest of the server goes on, and the reason is left for `up` to show.
    void reconcile();

private:
    void open(const GridConfig& config);
    void close();

    Home home_;
    std::string conninfo_;
    ApiContext api_;
    db::HintBus& hints_;
    std::optional<std::string> stamp_;  ///< The stamp of the files that were last acted on.
    std::optional<Clock::time_point> next_try_;
    log::RateLimitedWarning warn_;
    std::shared_ptr<void> notifier_;
    std::optional<Gateway> gateway_;
    std::optional<ProtocolPort> gatekeeper_;
};

}  // namespace htcgrid::server
