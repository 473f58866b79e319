// A real launcher with simulated tasks, on a machine that can fail.
#pragma once

#include <deque>

#include "launcher/node/launcher.hpp"
#include "tests/simulation/dispatcher_process.hpp"
#include "tests/simulation/simulated_tasks.hpp"

namespace htcgrid::simulation {

class Node final : public node::Machine, public net::TimeSource {
public:
    Node(World& world, PromiseChecker& checker, std::deque<DispatcherProcess>& dispatchers, Ticket ticket,
         node::LauncherOptions options);

    [[nodiscard]] PartitionId partition() const { return ticket_.partition; }
    [[nodiscard]] const std::string& host() const { return host_; }
    /// Whether the launcher or any of its tasks is alive.
    [[nodiscard]] bool is_alive() const { return is_alive_ || tasks_->has_processes(); }

    void terminate();
    /// Ends the allocation as a scheduler does: the tasks' children die first, and the launcher is signalled
    /// `lag` later.
    void preempt(Duration lag, bool gives_warning);
    /// The launcher and all its tasks die at once.
    void kill();
    /// The launcher alone dies. Its tasks outlive it for a while, and its guard may then report the death.
    void crash();
    void freeze_for(Duration time) { process_.freeze_for(time); }
    /// For that long, no message passes on any of the node's connections.
    void cut_off_for(Duration time);
    /// Returns the newest connection, or null if there has been none.
    [[nodiscard]] SimulatedChannel* channel() const { return channel_.get(); }
    void repeat_old_reports();

    [[nodiscard]] net::TimeSource& time() override { return *this; }
    [[nodiscard]] Ticket current_ticket() override { return ticket_; }
    [[nodiscard]] std::shared_ptr<net::Channel> connect(const Address& address,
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
    PromiseChecker& checker_;
    std::deque<DispatcherProcess>& dispatchers_;
    Ticket ticket_;
    std::string host_;
    Process process_{world_};
    std::shared_ptr<SimulatedChannel> channel_;
    std::vector<wire::Report> sent_reports_;
    Clock::time_point cut_off_until_;
    bool is_alive_ = true;
    Process guard_{world_};
    SimulatedTasks* tasks_ = nullptr;  ///< The launcher owns them.
    node::Launcher launcher_;
};

}  // namespace htcgrid::simulation
