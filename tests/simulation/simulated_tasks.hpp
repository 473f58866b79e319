// The tasks of a simulated node. Like real ones under their shepherds, they run on while the launcher is
// frozen, and they keep the offline deadline by themselves.
#pragma once

#include "launcher/node/runner.hpp"
#include "tests/simulation/promise_checker.hpp"

namespace htcgrid::simulation {

class SimulatedTasks final : public node::Runner {
public:
    SimulatedTasks(World& world, PromiseChecker& checker, Process& launcher, std::string host,
                   const node::NodeResources& resources, Handlers handlers);

    /// Kills a child of each task. The task then soon exits with any status, and with only half its output.
    void kill_children();
    void kill_all();
    /// Once the launcher is dead, the tasks' results are lost.
    void lose_launcher() { is_launcher_dead_ = true; }
    [[nodiscard]] bool has_processes() const;

    void set_up(wire::NodeSetup /*setup*/, std::optional<Clock::time_point> /*deadline*/) override {}
    void set_offline_deadline(Clock::time_point deadline) override;
    [[nodiscard]] bool has_room(const node::Task& task) const override { return slots_.has_room(task.size); }
    [[nodiscard]] bool can_batch(const node::Task& /*task*/) const override { return false; }
    void start(std::deque<node::Task>& tasks) override;
    void recall_if(const std::function<bool(const AttemptKey&)>& /*is_unwanted*/) override {}
    void stop_if(const std::function<bool(const AttemptKey&)>& is_unwanted, wire::Ending cause) override;
    void set_output_paused(bool /*is_paused*/) override {}
    void renew_credential(const AttemptKey& /*attempt*/, const std::string& /*proxy*/) override {}
    void finish_files(const std::string& /*guest*/, const wire::FileOrder& /*order*/,
                      const OnFilesDone& /*on_done*/) override {}
    [[nodiscard]] bool is_idle() const override { return tasks_.empty(); }
    void for_each(const std::function<void(Running&)>& visit) override;

private:
    /// An entry is kept until the launcher has handled the task's end.
    struct Entry {
        Running running;
        bool is_alive = true;
    };

    void end(const AttemptKey& attempt, Outcome outcome);

    World& world_;
    PromiseChecker& checker_;
    Process& launcher_;
    std::string host_;
    node::Slots slots_;
    Handlers handlers_;
    std::map<AttemptKey, Entry> tasks_;
    Clock::time_point offline_deadline_;
    bool is_launcher_dead_ = false;
};

}  // namespace htcgrid::simulation
