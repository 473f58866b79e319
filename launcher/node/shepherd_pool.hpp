#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "launcher/node/appenders.hpp"
#include "launcher/node/guest_filter.hpp"
#include "launcher/node/memory_use.hpp"
#include "launcher/node/runner.hpp"
#include "launcher/wire/channel.hpp"

namespace htcgrid::node {

/// Runs each task under a shepherd, and accounts for the slots that the tasks occupy. One scan of /proc
/// measures the memory of all tasks.
class ShepherdPool final : public Runner {
public:
    struct MonitoredTask : Running {
        MemoryUse memory;
        GuestFilter filter;
        /// If a guest's task has not finished by this time, the launcher kills it.
        Clock::time_point overdue_at = Clock::time_point::max();
    };

    ShepherdPool(net::EventLoop& loop, NodeResources resources, Handlers handlers);

    void set_up(wire::NodeSetup setup, std::optional<Clock::time_point> deadline) override {
        setup_ = std::move(setup);
        deadline_ = deadline;
    }

    void set_offline_deadline(Clock::time_point deadline) override;

    [[nodiscard]] bool has_room(const Task& task) const override { return slots_.has_room(task.size); }
    [[nodiscard]] bool can_batch(const Task& task) const override;
    void start(std::deque<Task>& tasks) override;
    void recall_if(const std::function<bool(const AttemptKey&)>& is_unwanted) override;
    void stop_if(const std::function<bool(const AttemptKey&)>& is_unwanted, wire::Ending cause) override;
    void lend_cores(const std::function<bool(const AttemptKey&)>& is_waiting) override;
    void set_output_paused(bool is_paused) override;
    void renew_credential(const AttemptKey& attempt, const std::string& proxy) override;

    void finish_files(const std::string& guest, const wire::FileOrder& order,
                      const OnFilesDone& on_done) override {
        appenders_.order(guest, order, on_done);
    }

    [[nodiscard]] bool is_idle() const override { return idle_.size() == shepherds_.size(); }
    void for_each(const std::function<void(Running&)>& visit) override;

private:
    /// A pid would not do as an id, since it can be reused while the shepherd's socket is still open.
    enum class ShepherdId : std::int64_t {};

    struct Shepherd {
        pid_t pid = 0;
        std::string guest;
        std::shared_ptr<net::Channel> channel;
        std::shared_ptr<const SharedDescription> shared;  ///< The last one that was sent to it.
        std::optional<MonitoredTask> running;
        std::chrono::nanoseconds offline_deadline{};  ///< The last deadline that was sent to it.
        bool awaits_room = false;
    };

    /// Takes a shepherd off the idle list, or starts a new one.
    Shepherd& acquire_shepherd(const std::string& guest);
    Shepherd& start_shepherd(const std::string& guest);
    void answer_for_room(Shepherd& shepherd) const;
    [[nodiscard]] wire::ToShepherd order_to_run(Shepherd& shepherd, const MonitoredTask& running) const;
    void stop(Shepherd& shepherd, const AttemptKey& attempt, wire::Ending cause);
    void receive(ShepherdId id, std::string_view bytes);
    void return_batched_tasks(MonitoredTask& running) const;
    void advance_batch(MonitoredTask& running, wire::Result result, PendingOutputs outputs) const;
    void finish(const MonitoredTask& running, wire::Result result, PendingOutputs outputs);
    void handle_death(ShepherdId id, const char* cause);
    void kill_orphans(const std::string& guest);
    void scan_memory();

    NodeResources resources_;
    Handlers handlers_;
    Slots slots_;
    wire::NodeSetup setup_;
    std::optional<Clock::time_point> deadline_;
    std::map<ShepherdId, Shepherd> shepherds_;
    std::vector<ShepherdId> idle_;
    std::int64_t started_ = 0;
    std::optional<std::chrono::nanoseconds> offline_deadline_;  ///< This counts from the machine's boot.
    ShepherdStarter starter_;
    Appenders appenders_;
    bool is_output_paused_ = false;
    net::Timer memory_timer_;
    Clock::duration last_scan_cost_{};
};

}  // namespace htcgrid::node
