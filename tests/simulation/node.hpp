// A real launcher on a machine that can fail, and whose tasks are only pretended.
#pragma once

#include <deque>

#include "launcher/node/launcher.hpp"
#include "tests/simulation/head.hpp"
#include "tests/simulation/tasks.hpp"

namespace htcgrid::simulation {

class Node final : public node::Machine, public net::Timekeeper {
public:
    Node(World& world, Truth& truth, std::deque<Head>& heads, Ticket ticket, node::LauncherOptions options);

    [[nodiscard]] PartitionId partition() const { return ticket_.partition; }
    [[nodiscard]] const std::string& host() const { return host_; }
    /// Whether the launcher or any of its tasks is.
    [[nodiscard]] bool is_alive() const { return is_alive_ || tasks_->has_processes(); }

    void terminate();
    /// As a scheduler ends an allocation: the tasks' children die first, and the launcher is signalled `lag`
    /// later.
    void preempt(Duration lag, bool gives_warning);
    /// The launcher and all its tasks die at once.
    void kill();
    /// The launcher alone dies. Its tasks outlive it for a while, and its guard may then report the death.
    void crash();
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
    void kill_launcher();
    void report_death();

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
    Process guard_{world_};
    Tasks* tasks_ = nullptr;  ///< The launcher owns them.
    node::Launcher launcher_;
};

}  // namespace htcgrid::simulation
