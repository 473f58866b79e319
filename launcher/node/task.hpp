#pragma once

#include <memory>
#include <string>
#include <vector>

#include "launcher/shepherd/task_plan.hpp"
#include "libhtcgrid/model/attempt_key.hpp"
#include "libhtcgrid/model/fit.hpp"

namespace htcgrid::node {

/// A task in this launcher's hands.
struct Task {
    AttemptKey key;
    std::shared_ptr<const wire::Command> command;
    wire::TaskDetail detail;
    Capacity size;

    [[nodiscard]] std::int64_t memory_limit() const { return memory_limit_of(*command, detail); }

    /// The digests of the files that it needs.
    [[nodiscard]] std::vector<std::string> digests() const {
        std::vector<std::string> all;
        if (!command->stdin_digest().empty()) all.push_back(command->stdin_digest());
        for (const wire::InputFile& input : command->inputs()) all.push_back(input.digest());
        for (const wire::InputFile& input : detail.inputs()) all.push_back(input.digest());
        return all;
    }
};

}  // namespace htcgrid::node
