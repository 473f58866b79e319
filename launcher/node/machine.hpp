#pragma once

#include <memory>
#include <optional>

#include "launcher/node/runner.hpp"
#include "launcher/wire/channel.hpp"

namespace htcgrid::node {

/// The launcher's only interface to the outside world, apart from its tasks' files. Simulations replace it.
class Machine {
public:
    Machine() = default;
    Machine(const Machine&) = delete;
    Machine& operator=(const Machine&) = delete;
    virtual ~Machine() = default;

    [[nodiscard]] virtual net::TimeSource& time() = 0;
    /// Throws an Error of kind `not_found` once the ticket has been withdrawn.
    [[nodiscard]] virtual Ticket current_ticket() = 0;
    [[nodiscard]] virtual std::shared_ptr<net::Channel> connect(const Address& address,
                                                                const std::string& certificate) = 0;
    [[nodiscard]] virtual std::unique_ptr<Runner> make_runner(const NodeResources& resources,
                                                              Runner::Handlers handlers) = 0;
    /// Returns a random duration between the two.
    [[nodiscard]] virtual Clock::duration jitter(Clock::duration least, Clock::duration most) = 0;
    /// The launcher calls this when it is done.
    virtual void exit() = 0;
};

}  // namespace htcgrid::node
