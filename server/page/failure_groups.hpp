// Sorts a job's failed tasks into groups that have the same cause, and about the same message.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <htcgrid/status.hpp>

namespace htcgrid {

/// Returns the line of a task's standard error that most likely says what went wrong. That is not always the
/// last, since R ends with "Execution halted" and Java with a stack trace.
[[nodiscard]] std::string failure_message_in(std::string_view errors);

/// Returns the message with a * for what differs from task to task: the task's own values, numbers and paths.
[[nodiscard]] std::string failure_pattern(std::string_view message, const TaskStatus& task);

struct FailureGroup {
    std::string id;  ///< It stays the same for as long as the cause and the pattern do.
    Reason reason = Reason::exit;
    std::optional<int> exit_code;  ///< This and `signal` are each set only if they are the reason.
    std::optional<int> signal;
    std::string message;  ///< The message of the first example. It is empty if the tasks have none in common.
    std::int64_t tasks = 0;
    std::vector<TaskIndex> examples;  ///< The first few of the tasks.
    std::vector<std::string> lines;   ///< The line or name of each example, or "" for one that has none.
};

class FailureGroups {
public:
    /// Past this many groups, a task with a new message is grouped by its cause alone.
    static constexpr std::size_t most_groups = 200;

    void add(const TaskStatus& task, const std::string& message);

    [[nodiscard]] std::int64_t size() const { return size_; }
    /// The largest group comes first.
    [[nodiscard]] std::vector<FailureGroup> groups() const;
    /// Returns the indices in ascending order.
    [[nodiscard]] std::vector<TaskIndex> members_of(const std::string& id) const;

private:
    struct Entry {
        FailureGroup group;
        std::vector<TaskIndex> members;
    };

    std::map<std::string, Entry> entries_;  // The key is made of the cause and the pattern.
    std::int64_t size_ = 0;
};

}  // namespace htcgrid
