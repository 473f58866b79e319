// Runs a program on each shard of an input, and merges what it prints in the input's order. Only a window of
// shards is at the gateway at a time, so neither memory nor the database grows with the input.
#pragma once

#include "workflow/farm/output_merger.hpp"
#include "workflow/farm/shard_submitter.hpp"
#include "workflow/reports.hpp"

namespace htcgrid::workflow {

struct FarmOptions {
    std::string input;
    fs::path output;
    std::optional<RecordFormat> format;
    ShardSize size;
    JobDescription job;
    int max_failures = 0;
    bool restarts = false;
    /// The job's scripts and programs, as far as they can be seen from here.
    std::vector<FoundSource> sources{};
};

/// The callbacks through which a farm reports to its user.
struct FarmObserver {
    std::function<void(const api::FarmStatus&)> on_progress;
    std::function<void(std::string_view)> on_stderr;  ///< It is called for the shards that succeed.
    std::function<void(const std::string&)> on_note;
    std::function<bool()> is_interrupted;
};

class Farm {
public:
    /// Refuses an input that cannot be read, and an output that belongs to another run. Changes no file.
    Farm(api::Gateway& gateway, FarmOptions options, FarmObserver observer);

    /// Runs the farm to its end. The returned state is done, failed or cancelled.
    api::FarmStatus run();

    [[nodiscard]] api::FarmStatus status(TaskState state) const;
    [[nodiscard]] fs::path failed_path() const { return merger_.failed_path(); }

private:
    TaskState run_shards();
    [[nodiscard]] bool has_room() const;
    [[nodiscard]] bool has_failed_too_often() const;
    [[nodiscard]] std::vector<Shard> read_batch();
    void send_batch();
    /// Stops the farm if a script or program has been edited.
    void check_sources();
    /// Merges the results that are ready. Returns false on reaching a shard that somebody has cancelled.
    bool merge();
    void merge(const ShardResult& result);
    void save();

    FarmOptions options_;
    FarmObserver observer_;
    ShardCutter cutter_;
    FarmVersion version_;
    OutputMerger merger_;
    ShardSubmitter submitter_;
    std::deque<SubmittedShard> window_;
    std::int64_t window_bytes_ = 0;
    std::int64_t saved_shards_ = -1;
    Clock::time_point saved_at_;
    bool is_open_ = false;
};

}  // namespace htcgrid::workflow
