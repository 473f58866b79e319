// A task's outputs come back only when the user fetches them, after the job has ended. A task that waits for
// it would therefore read an old file of the same name, and succeed with a wrong result.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <htcgrid/job.hpp>

namespace htcgrid {

/// Outputs that have yet to come back into a directory.
class AwaitedOutputs {
public:
    struct Output {
        std::string path;
        std::string name;   ///< The path as seen from the directory.
        std::string maker;  ///< The task or job that makes it, as messages name it.
    };

    explicit AwaitedOutputs(std::string directory) : directory_{std::move(directory)} {}

    void add(const std::string& name, const std::string& maker);
    [[nodiscard]] bool empty() const { return makers_.empty(); }
    [[nodiscard]] std::vector<Output> all() const;

    /// Returns an output that the task names in its command or as its standard input, by itself or by a
    /// pattern. Only a task that `may_read_old_files` names one.
    [[nodiscard]] std::optional<Output> named_by(const TaskSpec& task);

private:
    [[nodiscard]] Output described(const std::string& path) const;
    [[nodiscard]] std::optional<Output> at_path(const std::string& path);

    std::string directory_;
    std::map<std::string, std::string> makers_;  ///< Its keys are the outputs' absolute paths.
    std::set<std::string> unmatched_patterns_;
};

/// A task in a scratch directory cannot see an old file, and one that runs htcgrid may fetch the new one.
[[nodiscard]] bool may_read_old_files(const TaskSpec& task);

/// Gives the task the job's command, standard input and directory, where it has none of its own.
[[nodiscard]] TaskSpec with_program_of(const JobDescription& job, TaskSpec task);

/// Whether inputs or outputs of the whole job put all its tasks into scratch directories.
[[nodiscard]] bool are_all_in_scratch(const JobDescription& job);

/// Returns the outputs of those of `job.tasks` for which a task that may read old files waits, directly
/// or through others.
[[nodiscard]] AwaitedOutputs outputs_awaited_within(const JobDescription& job);

/// Throws if a task of `job.tasks` waits for others, and names an output of one of the job's tasks.
void check_no_task_reads_an_output(const JobDescription& job);

}  // namespace htcgrid
