#pragma once

#include <functional>
#include <set>

#include "launcher/node/held_results.hpp"
#include "launcher/node/outbox.hpp"
#include "launcher/node/runner.hpp"

namespace htcgrid::node {

/// Decides what happens to a task's output for a shared file. Only the last attempt's output is appended.
[[nodiscard]] wire::FileOrder::Step file_step_for(const wire::Result& result, bool has_retries_left);

/// Moves results that are no longer in doubt to the outbox. A task's output is first appended to its shared
/// file (launcher/shepherd/shared_file.hpp), so that a task is done only when the file has all of it.
class ResultFiles {
public:
    /// `on_ready` is called when a result that had to wait for its file has reached the outbox.
    ResultFiles(Runner& runner, Outbox& outbox, std::function<void()> on_ready)
        : runner_{runner}, outbox_{outbox}, on_ready_{std::move(on_ready)} {}

    void add(EndedTask task);

    /// The attempts whose output is being added.
    [[nodiscard]] const std::set<AttemptKey>& pending() const { return pending_; }

    /// These attempts are no longer ours, so their tasks' records must stay for the attempts that follow.
    void keep_records_if(const std::function<bool(const AttemptKey&)>& is_stale);
    /// Removes the records of these attempts, whose results the dispatcher has stored.
    void acknowledge(std::span<const AttemptKey> attempts);

private:
    Runner& runner_;
    Outbox& outbox_;
    std::function<void()> on_ready_;
    std::set<AttemptKey> pending_;
    std::map<AttemptKey, std::pair<std::string, wire::FileOrder>>
        removals_;  ///< Each order is kept with the guest that must execute it.
};

}  // namespace htcgrid::node
