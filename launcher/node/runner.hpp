#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "launcher/node/slots.hpp"
#include "launcher/node/task.hpp"
#include "libhtcgrid/base/process.hpp"
#include "schemas/shepherd.pb.h"

namespace htcgrid::node {

/// Runs the tasks of a node. ShepherdPool starts real processes; benchmarks and simulations use fakes.
class Runner {
public:
    struct Running {
        Task task;
        Allotment allotment;
        Clock::time_point started;
        bool is_start_reported = false;
        /// These tasks run next in the same slot. Some may have run already, without the launcher knowing
        /// yet.
        std::deque<Task> batched_tasks;
    };

    /// The handlers are never called from within a call to the runner.
    struct Handlers {
        std::function<void(wire::Chunk)> on_chunk;
        /// Called when the task's processes are gone. Its slots are free, unless a batched task has taken
        /// them.
        std::function<void(wire::Result, const Task&, PendingOutputs)> on_result;
        /// Called for a batched task that never started.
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
    /// Whether the task may be part of a batch.
    [[nodiscard]] virtual bool can_batch(const Task& task) const = 0;
    /// Starts the first task, and batches the others behind it. If this throws, `tasks` is unchanged.
    virtual void start(std::deque<Task>& tasks) = 0;
    /// Takes back the unwanted batched tasks, unless they have started.
    virtual void recall_if(const std::function<bool(const AttemptKey&)>& is_unwanted) = 0;
    virtual void stop_if(const std::function<bool(const AttemptKey&)>& is_unwanted, wire::Ending cause) = 0;
    virtual void renew_credential(const AttemptKey& attempt, const std::string& proxy) = 0;

    /// The running tasks for which this holds lend their cores to others, and the rest have theirs again.
    virtual void lend_cores(const std::function<bool(const AttemptKey&)>& /*is_waiting*/) {}

    /// While it is paused, a task that has printed much is kept from printing more.
    virtual void set_output_paused(bool is_paused) = 0;

    /// Executes the order under the guest's account. `on_done` is empty for an order that has no answer.
    virtual void finish_files(const std::string& guest, const wire::FileOrder& order,
                              const OnFilesDone& on_done) = 0;

    [[nodiscard]] virtual bool is_idle() const = 0;
    virtual void for_each(const std::function<void(Running&)>& visit) = 0;
};

}  // namespace htcgrid::node
