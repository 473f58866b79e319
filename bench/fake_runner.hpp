#pragma once

#include <map>

#include "launcher/node/runner.hpp"
#include "launcher/wire/timer.hpp"

namespace htcgrid::node {

/// A runner that allocates slots as a ShepherdPool does, but starts no process.
class FakeRunner final : public Runner {
public:
    struct Outcome {
        Duration run_time{};
        wire::Result result;  ///< The runner fills in the attempt and the run time.
        std::string output;
    };
    /// The script is called as each task starts, and decides its outcome.
    using Script = std::function<Outcome(const Task&)>;

    FakeRunner(net::TimeSource& time, const NodeResources& resources, Handlers handlers, Script script);

    void set_up(wire::NodeSetup /*setup*/, std::optional<Clock::time_point> /*deadline*/) override {}
    void set_offline_deadline(Clock::time_point /*deadline*/) override {}

    [[nodiscard]] bool has_room(const Task& task) const override { return slots_.has_room(task.size); }
    [[nodiscard]] bool can_batch(const Task& /*task*/) const override { return false; }
    void start(std::deque<Task>& tasks) override;
    void recall_if(const std::function<bool(const AttemptKey&)>& /*is_unwanted*/) override {}
    void stop_if(const std::function<bool(const AttemptKey&)>& is_unwanted, wire::Ending cause) override;
    void set_output_paused(bool /*is_paused*/) override {}
    void renew_credential(const AttemptKey& /*attempt*/, const std::string& /*proxy*/) override {}
    void finish_files(const std::string& /*guest*/, const wire::FileOrder& /*order*/,
                      const OnFilesDone& /*on_done*/) override {}

    [[nodiscard]] bool is_idle() const override { return by_end_.empty(); }
    void for_each(const std::function<void(Running&)>& visit) override;

private:
    struct Entry {
        Running running;
        Outcome outcome;
    };

    void end_due_tasks();

    net::TimeSource& time_;
    Slots slots_;
    Handlers handlers_;
    Script script_;
    std::multimap<Clock::time_point, Entry> by_end_;
    net::Timer timer_{time_, [this] { end_due_tasks(); }};
};

}  // namespace htcgrid::node
