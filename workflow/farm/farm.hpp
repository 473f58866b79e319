// Runs a program on each shard of an input, and merges what it prints in the input's order. Only a window of
// shards has its input and output at the gateway at a time.
#pragma once

#include <deque>

#include "workflow/farm/farm_jobs.hpp"
#include "workflow/farm/resume.hpp"
#include "workflow/farm/shard_results.hpp"
#include "workflow/reports.hpp"

namespace htcgrid::workflow {

struct FarmOptions {
    std::string input;
    fs::path output;
    CuttingRules cutting;
    std::optional<int> output_header_lines;
    JobDescription job;
    int max_failures = 0;
    bool restarts = false;
    std::string key{};  ///< A finished farm is not run again under the same key.
    /// The job's scripts and programs, as far as they can be seen from here.
    std::vector<FoundSource> sources{};
};

/// The callbacks through which a farm reports to its user.
struct FarmObserver {
    std::function<void(const api::FarmStatus&)> on_progress;
    ByteSink on_stderr;  ///< It is called for the shards that succeed.
    std::function<void(const std::string&)> on_note;
    std::function<bool()> is_interrupted;
};

class Farm {
public:
    /// Refuses an input that cannot be read, and an output that belongs to another run.
    Farm(api::Gateway& gateway, FarmOptions options, FarmObserver observer);

    /// Runs the farm to its end. The returned state is done, failed or cancelled. It is `waiting` if a node
    /// could not read the input in place, and a new Farm then resumes with copies of the shards.
    api::FarmStatus run();

    [[nodiscard]] api::FarmStatus status(TaskState state) const;
    [[nodiscard]] fs::path failed_path() const { return files_.path(".failed"); }

private:
    struct SubmittedShard {
        Shard shard;
        Target task;
    };
    /// It is set if the run is to stop, in that state.
    using Stop = std::optional<TaskState>;

    [[nodiscard]] CuttingRules cutting_rules();
    TaskState run_shards();
    [[nodiscard]] bool has_room() const;
    /// Takes over the earlier runs' jobs, once.
    void prepare_jobs();
    void open_files();
    Stop send_batches();
    Stop send_batch();
    /// Checks the shards that an earlier run has merged, and runs those again that failed in it.
    Stop revisit(std::span<const Shard> shards);
    void keep_failed_records(const Shard& shard, wire::FarmState::Failure& failure);
    /// Stops the farm if the input, a script or a program has been edited.
    void check_for_edits();
    Stop merge_ready();
    Stop merge(const std::vector<ShardResult>& results);
    Stop merge(const ShardResult& result);
    void note_guessed_header() const;
    [[nodiscard]] HeaderTrial header_trial();
    /// Waits for the failed shards that are running again, and puts their results into the output.
    Stop settle_failures();
    Stop switch_to_copies();
    void save();

    api::Gateway& gateway_;
    FarmOptions options_;
    FarmObserver observer_;
    FarmFiles files_;
    wire::FarmState& state_ = files_.state();
    ShardCutter cutter_;
    FarmVersion version_;
    RunStart start_;
    FarmJobs jobs_;
    bool has_jobs_ = false;
    int revisited_failures_ = 0;
    std::deque<SubmittedShard> window_;
    std::int64_t window_bytes_ = 0;
    std::int64_t window_copied_bytes_ = 0;
    int results_to_read_ = 0;
    std::int64_t saved_shards_ = 0;
    Clock::time_point saved_at_;
};

}  // namespace htcgrid::workflow
