#pragma once

#include <random>

#include "launcher/node/machine.hpp"

namespace htcgrid::node {

class RealMachine : public Machine {
public:
    /// Throws if the ticket cannot be read.
    RealMachine(net::EventLoop& loop, fs::path ticket_file);

    [[nodiscard]] net::TimeSource& time() override { return loop_; }
    /// Reads the ticket again each time, so that its list of dispatchers can be changed.
    [[nodiscard]] Ticket current_ticket() override;
    [[nodiscard]] std::shared_ptr<net::Channel> connect(const Address& address,
                                                        const std::string& certificate) override;
    [[nodiscard]] std::unique_ptr<Runner> make_runner(const NodeResources& resources,
                                                      Runner::Handlers handlers) override;
    [[nodiscard]] Clock::duration jitter(Clock::duration least, Clock::duration most) override;
    void exit() override { loop_.stop(); }

private:
    net::EventLoop& loop_;
    fs::path ticket_file_;
    Ticket ticket_;
    std::minstd_rand random_{std::random_device{}()};
};

}  // namespace htcgrid::node
