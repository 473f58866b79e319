// A run of a farm adds its shards to one open job. The job's key names the farm, and each task's name has a
// digest of the input so far, so a later run finds what an earlier one has left.
#pragma once

#include <functional>
#include <map>
#include <span>

#include "libhtcgrid/client/gateway.hpp"
#include "schemas/workflow.pb.h"
#include "workflow/farm/shards.hpp"

namespace htcgrid::workflow {

using JobStatuses = std::map<JobId, JobStatus>;

[[nodiscard]] bool is_job_of_farm(const JobStatus& job, const std::string& farm_id);
/// Returns the output file of the farm that has submitted this job, if one has.
[[nodiscard]] std::optional<fs::path> output_of_farm_job(api::Gateway& gateway, const JobStatus& job);
[[nodiscard]] JobStatuses find_farm_jobs(api::Gateway& gateway, const std::string& farm_id, JobId oldest);
/// Removes the state's references to any other jobs. Those have expired, or are of another gateway.
void forget_missing_jobs(wire::FarmState& state, const JobStatuses& jobs);

/// Cancels and purges the jobs of a run whose results are not wanted.
void discard_farm_jobs(api::Gateway& gateway, const std::string& farm_id, JobId oldest);

class FarmJobs {
public:
    /// `job` has the shards' command and requests. The state is changed, but never saved, here.
    FarmJobs(api::Gateway& gateway, JobDescription job, const fs::path& output, const std::string& input_name,
             const ShardCutter& cutter, wire::FarmState& state);

    /// Finds the jobs of earlier runs. It goes on with one that is open and asks for the same, and cancels
    /// what else is not needed.
    void take_over();

    /// Whether the failed shard has been run again since, or is being.
    [[nodiscard]] bool is_retried(const wire::FarmState::Failure& failure);
    /// Returns a task for each shard, which is an earlier run's if that has done it or is doing it. It
    /// returns none if somebody has cancelled or closed the job.
    [[nodiscard]] std::vector<Target> submit(std::span<const Shard> shards);

    /// Runs the program on the header alone, in a job that is then purged. It returns the beginning of the
    /// result, or nothing after a failure or an interruption.
    [[nodiscard]] std::optional<std::string> try_header(const std::function<bool()>& is_interrupted);

    /// Returns when a job has changed, or after a moment.
    void await_change();
    [[nodiscard]] bool is_open(JobId job) { return gateway_.status(job).open; }
    /// Counts the tasks that have not ended.
    [[nodiscard]] TaskCounts counts() const;
    [[nodiscard]] std::vector<JobId> ids() const;

    /// A shard that has ended counts as done until it is merged. This corrects that for those that have not
    /// succeeded.
    [[nodiscard]] TaskCounts with_unmerged_failures(TaskCounts shards) const;
    /// Lets the newest job stand for the whole farm in lists. `shards` counts those of all runs.
    void report_progress(const TaskCounts& shards);

    /// Lets the run's job end with its tasks.
    void close();
    void cancel();

private:
    void adopt_tasks(const JobStatus& job, bool takes_failed);
    void start_job();
    [[nodiscard]] TaskSpec task_for(const Shard& shard);

    api::Gateway& gateway_;
    JobDescription job_;
    const ShardCutter& cutter_;
    wire::FarmState& state_;
    std::string input_suffix_;
    std::optional<std::string> result_suffix_;
    std::string request_;
    JobStatuses jobs_;
    std::optional<JobId> current_;
    std::int64_t current_size_ = 0;
    std::map<std::string, Target> adopted_;  ///< The unmerged tasks of earlier runs, by name.
    Clock::time_point next_poll_;
};

}  // namespace htcgrid::workflow
