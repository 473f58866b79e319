// Goes through the tasks of a job's description one by one, whichever kind of job it is.
#pragma once

#include <functional>
#include <limits>
#include <map>

#include "libhtcgrid/model/task_spec.hpp"

namespace htcgrid {

inline constexpr std::int64_t all_tasks = std::numeric_limits<std::int64_t>::max();

/// Visits the first `most` tasks in order of index.
void for_each_task(const JobDescription& job, const std::function<void(const TaskValues&)>& visit,
                   std::int64_t most = all_tasks);

/// Fills in the placeholders of one of the job's paths for each of its first `most` tasks.
void for_each_path(const JobDescription& job, const std::string& path,
                   const std::function<void(TaskIndex, const std::string&)>& visit,
                   std::int64_t most = all_tasks);

/// Returns what fills in the placeholders of the job's paths for that task.
[[nodiscard]] std::string text_for(const JobDescription& job, const TaskValues& task);

/// Works out what each task of a job has of its own. The job must outlive it.
class OwnSpecs {
public:
    explicit OwnSpecs(const JobDescription& job);

    /// Whether no task has anything of its own but its line or its values.
    [[nodiscard]] bool are_all_empty() const;
    /// Returns a description with only the task's `varying_resources`. Throws if they are malformed.
    [[nodiscard]] TaskSpec request_of(const TaskValues& task) const;
    /// Its command is ready to run, so it has no `shell`.
    [[nodiscard]] TaskSpec of(const TaskValues& task) const;

private:
    const JobDescription& job_;
    Placeholders placeholders_;
    std::map<TaskIndex, std::vector<InputFile>> inputs_;
};

/// How messages refer to a task of any kind of job, as in: task 3 ('size=8 seed=1').
[[nodiscard]] std::string describe_task(const JobDescription& job, const TaskValues& task);

}  // namespace htcgrid
