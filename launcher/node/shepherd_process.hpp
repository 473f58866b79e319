#pragma once

#include <memory>
#include <set>
#include <string>

#include "launcher/wire/channel.hpp"

namespace htcgrid::node {

/// A shepherd exits when its channel is closed.
struct ShepherdProcess {
    pid_t pid = 0;
    std::shared_ptr<net::Channel> channel;  ///< The caller must start this channel.
};

class ShepherdStarter {
public:
    explicit ShepherdStarter(net::EventLoop& loop) : loop_{loop} {}

    /// Starts a shepherd under the guest's account, or the launcher's if `guest` is empty. Throws if it
    /// cannot.
    [[nodiscard]] ShepherdProcess start(const std::string& guest);

private:
    net::EventLoop& loop_;
    std::set<std::string> known_guests_;
};

}  // namespace htcgrid::node
