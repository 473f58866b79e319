// A farm's jobs at the gateway: one for each batch of shards, purged once its results are in the output.
// Their keys name the farm and the batch, so a later run finds what an interrupted one has left.
#pragma once

#include <deque>
#include <functional>
#include <map>

#include "libhtcgrid/api/gateway.hpp"
#include "workflow/farm/shards.hpp"

namespace htcgrid::workflow {

struct PlacedShard {
    Shard shard;
    std::optional<JobId> job;  ///< Absent if its result is there from an earlier run.
    TaskIndex index = 0;
};

struct ShardResult {
    TaskOutput output;
    std::optional<std::string> failure;
    bool is_cancelled = false;
};

class Crew {
public:
    Crew(api::Gateway& gateway, JobDescription job, std::string farm_id, std::string suffix);

    /// Finds the jobs of earlier runs, of this farm or of one that it replaces.
    void look_back(JobId oldest, const std::string& abandoned_id);
    /// No job of ours is older, now or later.
    [[nodiscard]] JobId oldest() const;

    /// `batch` is its last shard. Those that an earlier run's job has done, or is doing, are left to that.
    [[nodiscard]] std::vector<PlacedShard> place(std::vector<Shard> shards, const Shard& batch);

    /// Returns when that job has ended, or after a moment.
    void await(JobId job);
    [[nodiscard]] TaskCounts counts() const;
    [[nodiscard]] std::vector<JobId> jobs() const;

    /// Of as many of these shards, from the first on, as have ended and are of the first's job.
    [[nodiscard]] std::vector<ShardResult> results(const std::deque<PlacedShard>& shards);
    /// Writes the part of a stream that was too long to come with the result. Returns a sentence on what is
    /// missing from it, if anything is.
    [[nodiscard]] std::optional<std::string> read_overflow(
        JobId job, const TaskOutput& output, Stream stream,
        const std::function<void(std::string_view)>& write);

    /// Purges those that have ended, and that none of these shards is in.
    void dismiss_all_but(const std::deque<PlacedShard>& shards);
    void cancel();
    /// Cancels and purges them all.
    void disband();

private:
    [[nodiscard]] std::string key_prefix(const Shard& batch) const;
    void adopt(const JobStatus& job, std::map<std::string, Target>& tasks);
    [[nodiscard]] JobId submit(std::span<PlacedShard* const> shards, const Shard& batch);
    void await_end(JobId job);

    api::Gateway& gateway_;
    JobDescription job_;
    std::string farm_id_;
    std::string suffix_;
    std::map<JobId, JobStatus> jobs_;
    std::map<JobId, JobStatus> leftovers_;
    JobId next_id_{};
    int batches_ = 0;
};

}  // namespace htcgrid::workflow
