#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "launcher/node/appenders.hpp"
#include "launcher/node/guest_gate.hpp"
#include "launcher/node/memory_use.hpp"
#include "launcher/node/runner.hpp"
#include "launcher/wire/channel.hpp"

namespace htcgrid::node {

/// The running tasks, each under a shepherd, and the slots that they occupy. One look at /proc serves
/// to watch the memory of them all.
class Flock final : public Runner {
public:
    struct Watched : Running {
        MemoryUse memory;
        GuestGate gate;
        /// By then a guest that has not finished is killed from outside.
        Clock::time_point overdue_at = Clock::time_point::max();
    };

    Flock(net::EventLoop& loop, NodeResources resources, Handlers handlers);

    void set_up(wire::NodeSetup setup, std::optional<Clock::time_point> deadline) override {
        setup_ = std::move(setup);
        deadline_ = deadline;
    }

    void set_offline_deadline(Clock::time_point deadline) override;

    [[nodiscard]] bool has_room(const Task& task) const override { return slots_.has_room(task.size); }
    [[nodiscard]] bool suits_following(const Task& task) const override;
    void start(std::deque<Task>& tasks) override;
    void recall_if(const std::function<bool(const AttemptKey&)>& is_unwanted) override;
    void stop_if(const std::function<bool(const AttemptKey&)>& is_unwanted, wire::Ending cause) override;
    void renew_credential(const AttemptKey& attempt, const std::string& proxy) override;

    void finish_files(const std::string& guest, const wire::FileOrder& order,
                      const OnFilesDone& on_done) override {
        appenders_.order(guest, order, on_done);
    }

    [[nodiscard]] bool is_idle() const override { return idle_.size() == shepherds_.size(); }
    void for_each(const std::function<void(Running&)>& visit) override;

private:
    /// Not its pid, which can be used again while its socket is still open.
    enum class ShepherdId : std::int64_t {};

    struct Shepherd {
        pid_t pid = 0;
        std::string guest;
        std::shared_ptr<net::Channel> channel;
        std::shared_ptr<const wire::Command> command;  ///< The one that it has been told.
        std::optional<Watched> running;
        std::chrono::nanoseconds offline_deadline{};  ///< The one that it has been told.
    };

    /// It is then no longer among the idle.
    Shepherd& engage_shepherd(const std::string& guest);
    Shepherd& start_shepherd(const std::string& guest);
    [[nodiscard]] wire::ToShepherd order_to_run(Shepherd& shepherd, const Watched& running) const;
    void stop(Shepherd& shepherd, const AttemptKey& attempt, wire::Ending cause);
    void receive(ShepherdId id, std::string_view bytes);
    void return_followers(Watched& running) const;
    void go_on(Watched& running, wire::Result result, PendingOutputs outputs) const;
    void finish(const Watched& running, wire::Result result, PendingOutputs outputs);
    void bury(ShepherdId id, const char* cause);
    void kill_strays(const std::string& guest);
    void look_at_memory();

    NodeResources resources_;
    Handlers handlers_;
    Slots slots_;
    wire::NodeSetup setup_;
    std::optional<Clock::time_point> deadline_;
    std::map<ShepherdId, Shepherd> shepherds_;
    std::vector<ShepherdId> idle_;
    std::int64_t started_ = 0;
    std::optional<std::chrono::nanoseconds> offline_deadline_;  ///< Since the machine booted.
    ShepherdStarter starter_;
    Appenders appenders_;
    net::Timer memory_timer_;
    Clock::duration last_look_cost_{};
};

}  // namespace htcgrid::node
