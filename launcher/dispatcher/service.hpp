#pragma once

#include <functional>
#include <memory>
#include <string>

#include "launcher/wire/channel.hpp"
#include "libhtcgrid/config/settings.hpp"
#include "libhtcgrid/db/hint_bus.hpp"

namespace htcgrid::dispatcher {

/// A running dispatcher: one thread for the launchers' connections, and one for the database.
class Service {
public:
    struct Options {
        std::string conninfo;
        Settings settings;
        Address address;
        net::TlsIdentity identity;
        std::string sealing_secret;  ///< Opens delegated proxies.
        /// While this says yes, results are recorded but no task is handed out. It must be quick.
        std::function<bool()> is_disk_full = [] { return false; };
    };

    /// Throws an Error of kind `conflict` if the address is taken.
    Service(const Options& options, db::HintBus& hints);
    Service(const Service&) = delete;
    Service& operator=(const Service&) = delete;
    ~Service();

    [[nodiscard]] std::uint16_t port() const;
    /// On the same port of one more address. For any thread. Throws if it cannot.
    void listen_also(const std::string& host);

private:
    class Parts;
    std::unique_ptr<Parts> parts_;
};

}  // namespace htcgrid::dispatcher
