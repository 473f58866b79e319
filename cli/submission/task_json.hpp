// Reads tasks in JSON as people write it. Beside the API's form it takes sizes and times with units, numbers
// in place of words, and plain names of inputs.
#pragma once

#include <string_view>
#include <vector>

#include <htcgrid/task.hpp>

namespace htcgrid::cli {

struct WrittenTask {
    TaskSpec spec;
    std::string place;  ///< Such as "tasks.jsonl:3".
};

/// The text has a task on each line, or is one list of tasks. `source` names it in messages.
[[nodiscard]] std::vector<WrittenTask> parse_written_tasks(std::string_view text, const std::string& source);

}  // namespace htcgrid::cli
