#include "launcher/dispatcher/streak.hpp"

#include <algorithm>
#include <set>

namespace htcgrid::dispatcher {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t remembered = 32;
constexpr int probation = 4;
constexpr auto rest = 1s;
/// After this a retry may come back to the same launcher, rather than wait for another to be free.
constexpr auto shunning_time = 30s;

bool may_be_the_nodes_fault(const wire::Result& result) {
    return result.ending() == wire::EXITED || result.ending() == wire::SIGNALLED ||
           result.ending() == wire::COULD_NOT_START || result.ending() == wire::OUTPUT_FAILED;
}

}  // namespace

void Streak::start_over() {
    length_ = 0;
    next_look_ = first_look;
    is_on_probation_ = false;
    latest_.clear();
    longest_run_ = {};
}

void Streak::hear(const wire::Result& result, Clock::time_point now) {
    if (result.ending() == wire::EXITED && result.exit_code() == 0) return start_over();
    if (!may_be_the_nodes_fault(result)) return;
    if (!is_resting(now)) ++length_;
    if (latest_.size() == remembered) latest_.erase(latest_.begin());
    latest_.push_back(key_of(result.attempt()));
    longest_run_ = std::max(longest_run_, std::min<Duration>(Duration{result.run_us()}, 24h));
    last_failure_ = now;
}

std::vector<JobId> Streak::jobs() const {
    std::set<JobId> jobs;
    for (const AttemptKey& attempt : latest_) jobs.insert(attempt.job);
    return {jobs.begin(), jobs.end()};
}

Duration Streak::proof_time() const {
    return std::max<Duration>(4 * longest_run_, 500ms);
}

bool Streak::weigh(std::span<const store::Witness> witnesses, Clock::time_point now) {
    int thriving = 0;
    int failing = 0;
    int undecided = 0;
    std::int64_t successes = 0;
    for (const store::Witness& witness : witnesses) {
        if (4 * witness.bad > witness.good) {
            ++failing;
        } else {
            ++(witness.good > 0 ? thriving : undecided);
            successes += witness.good;
        }
    }
    if (is_on_probation_ && thriving > failing && successes >= 2) {
        start_over();
        return true;
    }
    is_on_probation_ = !is_on_probation_ && thriving + undecided > failing;
    if (is_on_probation_) rests_until_ = now + rest;
    next_look_ = length_ + (is_on_probation_ ? probation : std::min(length_, 1024));
    return false;
}

std::span<const AttemptKey> Streak::shunned(Clock::time_point now) const {
    return now - last_failure_ < shunning_time ? std::span{latest_} : std::span<const AttemptKey>{};
}

}  // namespace htcgrid::dispatcher
