// Distinguishes a bad node from bad tasks. It does no I/O.
//
// After several failures in a row on a launcher, the same jobs' results on other nodes are checked. If the
// jobs succeed there, the launcher is suspended for a moment, so that the others can take any stretch of bad
// tasks. If it then fails again, it is quarantined.
#pragma once

#include <span>
#include <vector>

#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/store/claim.hpp"

namespace htcgrid::dispatcher {

class BadNodeDetector {
public:
    void add_result(const wire::Result& result, int group_number, Clock::time_point now);

    /// Whether there have been enough failures to call `evaluate`.
    [[nodiscard]] bool is_due() const { return failures_ >= next_check_; }
    [[nodiscard]] std::vector<JobId> jobs() const;
    /// A task that has run this long on another node has passed the point at which tasks fail on this one.
    [[nodiscard]] Duration min_healthy_run_time() const;
    /// Returns whether the launcher must be quarantined.
    [[nodiscard]] bool evaluate(std::span<const store::NodeFailureStats> other_nodes, Clock::time_point now);

    void suspend_until(Clock::time_point end) { suspended_until_ = end; }
    [[nodiscard]] bool is_suspended(Clock::time_point now) const { return now < suspended_until_; }
    /// Returns the tasks that have just failed here, whose retries should go elsewhere.
    [[nodiscard]] std::span<const store::FailedTask> avoided(Clock::time_point now) const;

private:
    static constexpr int first_check = 8;

    void reset();

    int failures_ = 0;
    int next_check_ = first_check;
    bool is_on_probation_ = false;
    std::vector<store::FailedTask> recent_failures_;
    Duration longest_run_{};
    Clock::time_point last_failure_;
    Clock::time_point suspended_until_;
};

}  // namespace htcgrid::dispatcher
