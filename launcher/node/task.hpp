#pragma once

#include <memory>
#include <string>
#include <vector>

#include "launcher/shepherd/task_spec.hpp"
#include "libhtcgrid/model/attempt_key.hpp"
#include "libhtcgrid/model/fit.hpp"

namespace htcgrid::node {

using PendingOutputs = google::protobuf::RepeatedPtrField<wire::PendingOutput>;

/// A task that this launcher has claimed.
struct Task {
    AttemptKey key;
    std::shared_ptr<const wire::Command> command;
    wire::TaskDetail detail;
    Capacity size;
    std::string guest;          ///< Its owner, if that is not the launcher's account.
    bool is_expedited = false;  ///< Whether it may overtake the prefetched tasks.
    bool has_retries_left = false;

    [[nodiscard]] std::int64_t memory_limit() const { return memory_limit_of(*command, detail); }

    [[nodiscard]] std::vector<std::string> digests() const { return digests_of(*command, detail); }
};

}  // namespace htcgrid::node
