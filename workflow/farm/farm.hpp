// Runs a program on each shard of an input, and merges what it prints in the input's order. Only a window of
// shards is at the gateway at a time, so neither memory nor the database grows with the input.
#pragma once

#include "workflow/farm/crew.hpp"
#include "workflow/farm/harvest.hpp"

namespace htcgrid::workflow {

struct FarmOrders {
    std::string input;
    fs::path output;
    std::optional<RecordFormat> format;
    ShardSize size;
    JobDescription job;
    int max_failures = 0;
    bool restarts = false;
    std::vector<FoundSource>
        sources{};  ///< The job's scripts and programs, as far as they can be seen from here.
};

/// How a farm talks to its user.
struct FarmObserver {
    std::function<void(const api::FarmStatus&)> on_progress;
    std::function<void(std::string_view)> on_stderr;  ///< Of the shards that succeed.
    std::function<void(const std::string&)> on_note;
    std::function<bool()> is_interrupted;
};

class Farm {
public:
    /// Refuses an input that cannot be read, and an output that another run has a claim on. Changes nothing.
    Farm(api::Gateway& gateway, FarmOrders orders, FarmObserver observer);

    /// Its state is done, failed or cancelled.
    api::FarmStatus run();

    [[nodiscard]] api::FarmStatus status(TaskState state) const;
    [[nodiscard]] fs::path failed_path() const { return harvest_.failed_path(); }

private:
    TaskState work();
    [[nodiscard]] bool has_room() const;
    [[nodiscard]] bool has_failed_too_often() const;
    [[nodiscard]] std::vector<Shard> read_batch();
    void send_batch();
    /// Stops the farm if a script or program has been edited.
    void check_sources();
    /// False if it has come to a shard that somebody has cancelled.
    bool merge();
    void merge(const ShardResult& result);
    void save();

    FarmOrders orders_;
    FarmObserver observer_;
    Cutter cutter_;
    FarmVersion version_;
    Harvest harvest_;
    Crew crew_;
    std::deque<PlacedShard> window_;
    std::int64_t window_bytes_ = 0;
    std::int64_t saved_shards_ = -1;
    Clock::time_point saved_at_;
    bool is_open_ = false;
};

}  // namespace htcgrid::workflow
