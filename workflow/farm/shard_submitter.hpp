// Manages a farm's jobs: one for each batch of shards, purged once its results are in the output. Their keys
// name the farm and the batch, so a later run finds the jobs that an interrupted one has left.
#pragma once

#include <deque>
#include <functional>
#include <map>

#include "libhtcgrid/client/gateway.hpp"
#include "workflow/farm/shards.hpp"

namespace htcgrid::workflow {

struct SubmittedShard {
    Shard shard;
    std::optional<JobId> job;  ///< It is absent if an earlier run has the shard's result.
    TaskIndex index = 0;
};

struct ShardResult {
    TaskOutput output;
    std::optional<std::string> failure;
    bool is_cancelled = false;
};

class ShardSubmitter {
public:
    ShardSubmitter(api::Gateway& gateway, JobDescription job, std::string farm_id, std::string suffix);

    /// Finds the jobs of earlier runs, of this farm or of one that it replaces.
    void find_earlier_jobs(JobId oldest, const std::string& abandoned_id);
    /// Returns a lower bound on the ids of all this farm's jobs, present and future.
    [[nodiscard]] JobId oldest() const;

    /// Submits the shards, except those that an earlier run's job has done or is doing. `last_shard` ends the
    /// batch, and identifies it.
    [[nodiscard]] std::vector<SubmittedShard> submit_batch(std::vector<Shard> shards,
                                                           const Shard& last_shard);

    /// Returns when that job has ended, or after a moment.
    void await(JobId job);
    [[nodiscard]] TaskCounts counts() const;
    [[nodiscard]] std::vector<JobId> jobs() const;

    /// Returns the results of the leading shards that have ended and are in the same job as the first.
    [[nodiscard]] std::vector<ShardResult> results(const std::deque<SubmittedShard>& shards);
    /// Writes the rest of a stream that was too long to come with the result. If some of it is missing,
    /// returns a sentence that says so.
    [[nodiscard]] std::optional<std::string> read_overflow(
        JobId job, const TaskOutput& output, Stream stream,
        const std::function<void(std::string_view)>& write);

    /// Purges the jobs that have ended and hold none of these shards.
    void purge_all_but(const std::deque<SubmittedShard>& shards);
    void cancel();
    void cancel_and_purge();

private:
    [[nodiscard]] std::string key_prefix(const Shard& last_shard) const;
    void adopt(const JobStatus& job, std::map<std::string, Target>& tasks);
    [[nodiscard]] JobId submit(std::span<SubmittedShard* const> shards, const Shard& last_shard);
    void await_end(JobId job);
    [[nodiscard]] std::optional<std::string> failure_of(JobId job, const TaskStatus& task,
                                                        const TaskOutput& output);

    api::Gateway& gateway_;
    JobDescription job_;
    std::string farm_id_;
    std::string suffix_;
    std::map<JobId, JobStatus> jobs_;
    std::map<JobId, JobStatus> earlier_jobs_;
    JobId next_id_{};
    int batches_ = 0;
};

}  // namespace htcgrid::workflow
