// A real launcher on a machine that can fail, and whose tasks are only pretended.
#pragma once

#include <deque>

#include "launcher/node/launcher.hpp"
#include "tests/simulation/head.hpp"
#include "tests/simulation/truth.hpp"

namespace htcgrid::simulation {

class Node final : public node::Machine, public net::Timekeeper {
public:
    Node(World& world, Truth& truth, std::deque<Head>& heads, Ticket ticket, node::LauncherOptions options);

    [[nodiscard]] PartitionId partition() const { return ticket_.partition; }
    [[nodiscard]] const std::string& host() const { return host_; }
    [[nodiscard]] bool is_alive() const { return is_alive_; }

    void terminate();
    void kill();
    void freeze_for(Duration time) { process_.freeze_for(time); }
    /// Until then nothing passes, on any connection.
    void cut_off_for(Duration time);
    /// Its newest connection, if it has had one.
    [[nodiscard]] Link* link() const { return link_.get(); }
    void repeat_old_news();

    [[nodiscard]] net::Timekeeper& time() override { return *this; }
    [[nodiscard]] Ticket current_ticket() override { return ticket_; }
    [[nodiscard]] std::shared_ptr<net::Channel> dial(const Address& address,
                                                     const std::string& certificate) override;
    [[nodiscard]] std::unique_ptr<node::Runner> make_runner(const node::NodeResources& resources,
                                                            node::Runner::Handlers handlers) override;
    [[nodiscard]] Clock::duration jitter(Clock::duration least, Clock::duration most) override;
    void exit() override { kill(); }

    [[nodiscard]] Clock::time_point now() const override { return world_.now(); }
    [[nodiscard]] std::unique_ptr<net::Alarm> make_alarm() override;

private:
    World& world_;
    Truth& truth_;
    std::deque<Head>& heads_;
    Ticket ticket_;
    std::string host_;
    Process process_{world_};
    std::shared_ptr<Link> link_;
    std::vector<wire::Report> told_;
    Clock::time_point cut_off_until_;
    bool is_alive_ = true;
    node::Launcher launcher_;
};

}  // namespace htcgrid::simulation
