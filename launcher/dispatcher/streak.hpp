// Tells a bad node from bad tasks. No I/O.
//
// After a run of failures, a launcher's jobs are looked at elsewhere. If they fare well there, it rests for
// a moment, so that the others can take any stretch of bad tasks. If it then fails again, it is quarantined.
#pragma once

#include <span>
#include <vector>

#include "libhtcgrid/store/launchers.hpp"
#include "libhtcgrid/system/process.hpp"

namespace htcgrid::dispatcher {

class Streak {
public:
    void hear(const wire::Result& result, Clock::time_point now);

    /// Whether it is time for `weigh`.
    [[nodiscard]] bool is_due() const { return length_ >= next_look_; }
    [[nodiscard]] std::vector<JobId> jobs() const;
    /// A task that has run this long elsewhere has got past whatever stops them here.
    [[nodiscard]] Duration proof_time() const;
    /// Says whether the launcher is to be quarantined.
    [[nodiscard]] bool weigh(std::span<const store::Witness> witnesses, Clock::time_point now);

    void rest_until(Clock::time_point end) { rests_until_ = end; }
    [[nodiscard]] bool is_resting(Clock::time_point now) const { return now < rests_until_; }
    /// Tasks that have just failed here, whose retries should go elsewhere.
    [[nodiscard]] std::span<const AttemptKey> shunned(Clock::time_point now) const;

private:
    static constexpr int first_look = 8;

    void start_over();

    int length_ = 0;
    int next_look_ = first_look;
    bool is_on_probation_ = false;
    std::vector<AttemptKey> latest_;
    Duration longest_run_{};
    Clock::time_point last_failure_;
    Clock::time_point rests_until_;
};

}  // namespace htcgrid::dispatcher
