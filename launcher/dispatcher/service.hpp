#pragma once

#include <functional>
#include <memory>
#include <string>

#include "launcher/wire/channel.hpp"
#include "libhtcgrid/config/live_settings.hpp"
#include "libhtcgrid/db/hint_bus.hpp"

namespace htcgrid::dispatcher {

/// A running dispatcher: one thread for the launchers' connections, one for rounds, and workers for files and
/// additions.
class Service {
public:
    struct Options {
        std::string conninfo;
        LiveSettings settings;
        Address address;
        net::TlsIdentity identity;
        std::string sealing_secret;  ///< The secret that decrypts delegated proxies.
        /// While this returns true, results are recorded but no task is assigned. It must return quickly.
        std::function<bool()> is_disk_full = [] { return false; };
    };

    /// Throws an Error of kind `conflict` if the address is taken.
    Service(const Options& options, db::HintBus& hints);
    Service(const Service&) = delete;
    Service& operator=(const Service&) = delete;
    ~Service();

    [[nodiscard]] std::uint16_t port() const;
    /// Listens on the same port of one more address, and throws if it cannot. Any thread may call this.
    void listen_also(const std::string& host);

private:
    class Impl;
    std::unique_ptr<Impl> impl_;
};

}  // namespace htcgrid::dispatcher
