#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "launcher/node/slots.hpp"
#include "launcher/node/task.hpp"
#include "libhtcgrid/system/process.hpp"
#include "schemas/shepherd.pb.h"

namespace htcgrid::node {

/// The running tasks of a node. A Flock runs real processes; benchmarks and simulations only pretend to.
class Runner {
public:
    struct Running {
        Task task;
        Allotment allotment;
        Clock::time_point started;
        bool is_announced = false;
        std::deque<Task> followers;  ///< To run after it in its slot. Some may have, unknown to us as yet.
    };

    /// Never called from within a call to the runner.
    struct Handlers {
        std::function<void(wire::Chunk)> on_chunk;
        /// The task's processes are gone. Its slots are free, unless a follower has them.
        std::function<void(wire::Result, const Task&, PendingOutputs)> on_result;
        /// A follower that never began.
        std::function<void(const Task&)> on_return;
    };

    /// The answer's ending is EXITED if all went well.
    using OnFilesDone = std::function<void(const wire::Result& answer)>;

    Runner() = default;
    Runner(const Runner&) = delete;
    Runner& operator=(const Runner&) = delete;
    virtual ~Runner() = default;

    virtual void set_up(wire::NodeSetup setup, std::optional<Clock::time_point> deadline) = 0;

    /// Every task is killed at that time, even if the launcher is frozen, unless a later time has been set.
    virtual void set_offline_deadline(Clock::time_point deadline) = 0;

    [[nodiscard]] virtual bool has_room(const Task& task) const = 0;
    /// Whether it may have followers, or be one.
    [[nodiscard]] virtual bool suits_following(const Task& task) const = 0;
    /// The first task, with the rest as its followers. If it throws it has left them alone.
    virtual void start(std::deque<Task>& tasks) = 0;
    /// Such followers come back, unless they have begun.
    virtual void recall_if(const std::function<bool(const AttemptKey&)>& is_unwanted) = 0;
    virtual void stop_if(const std::function<bool(const AttemptKey&)>& is_unwanted, wire::Ending cause) = 0;
    virtual void renew_credential(const AttemptKey& attempt, const std::string& proxy) = 0;

    /// Has the order carried out under the guest's account. `on_done` is empty for an order that has no
    /// answer.
    virtual void finish_files(const std::string& guest, const wire::FileOrder& order,
                              const OnFilesDone& on_done) = 0;

    [[nodiscard]] virtual bool is_idle() const = 0;
    virtual void for_each(const std::function<void(Running&)>& visit) = 0;
};

}  // namespace htcgrid::node
