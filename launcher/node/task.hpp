#pragma once

#include <memory>
#include <string>
#include <vector>

#include "libhtcgrid/model/fit.hpp"
#include "libhtcgrid/model/task_spec.hpp"
#include "schemas/attempt_key.hpp"
#include "schemas/shepherd.pb.h"

namespace htcgrid::node {

using PendingOutputs = google::protobuf::RepeatedPtrField<wire::PendingOutput>;

/// What some tasks share, as it came and as it reads.
struct SharedDescription {
    wire::SharedSpec encoded;
    SharedSpec spec;
    std::string job_credential;
};

/// A task that this launcher has claimed.
struct Task {
    AttemptKey key;
    std::shared_ptr<const SharedDescription> shared;
    /// The task's own description over the shared one. The tasks of an array all point at the same.
    std::shared_ptr<const TaskSpec> spec;
    wire::TaskDetail detail;
    ResourceSet size;
    std::string guest;          ///< Its owner, if that is not the launcher's account.
    bool is_expedited = false;  ///< Whether it may overtake the prefetched tasks.
    bool has_retries_left = false;

    [[nodiscard]] std::int64_t memory_limit() const { return memory_limit_of(*spec); }

    [[nodiscard]] std::vector<std::string> digests() const { return digests_of(*spec); }
};

/// Throws if the description is damaged.
[[nodiscard]] std::shared_ptr<const SharedDescription> read_shared_description(
    const wire::SharedSpec& encoded, std::string job_credential = {});
/// Sets the task's `shared`, `spec` and `size` from its `detail`. Throws if it cannot be run as described.
void read_description(Task& task, std::shared_ptr<const SharedDescription> of_job, const ResourceSet& node);

/// Puts into the result the larger request with which the task is to run again, and returns whether it has
/// one.
bool ask_for_more(const Task& task, wire::Result& result);

/// Sets the result's next step by the task's exit rules, and returns whether the task would be retried.
bool apply_exit_rules(const Task& task, wire::Result& result);

}  // namespace htcgrid::node
