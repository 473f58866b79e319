#include "launcher/dispatcher/bad_node_detector.hpp"

#include <algorithm>
#include <set>

namespace htcgrid::dispatcher {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_recent_failures = 32;
constexpr int probation_failures = 4;
constexpr auto suspension_time = 1s;
/// After this time a retry may return to the same launcher, rather than wait for another to be free.
constexpr auto avoidance_time = 30s;

bool may_be_the_nodes_fault(const wire::Result& result) {
    return result.ending() == wire::EXITED || result.ending() == wire::SIGNALLED ||
           result.ending() == wire::COULD_NOT_START || result.ending() == wire::OUTPUT_FAILED;
}

}  // namespace

void BadNodeDetector::reset() {
    failures_ = 0;
    next_check_ = first_check;
    is_on_probation_ = false;
    recent_failures_.clear();
    longest_run_ = {};
}

void BadNodeDetector::add_result(const wire::Result& result, int group_number, Clock::time_point now) {
    if (result.ending() == wire::EXITED && result.exit_code() == 0) return reset();
    if (!may_be_the_nodes_fault(result)) return;
    if (!is_suspended(now)) ++failures_;
    if (recent_failures_.size() == max_recent_failures) recent_failures_.erase(recent_failures_.begin());
    recent_failures_.push_back({{JobId{result.attempt().job()}, group_number}, result.attempt().index()});
    longest_run_ = std::max(longest_run_, std::min<Duration>(Duration{result.run_us()}, 24h));
    last_failure_ = now;
}

std::vector<JobId> BadNodeDetector::jobs() const {
    std::set<JobId> jobs;
    for (const store::FailedTask& task : recent_failures_) jobs.insert(task.group.job);
    return {jobs.begin(), jobs.end()};
}

Duration BadNodeDetector::min_healthy_run_time() const {
    return std::max<Duration>(4 * longest_run_, 500ms);
}

bool BadNodeDetector::evaluate(std::span<const store::NodeFailureStats> other_nodes, Clock::time_point now) {
    int healthy = 0;
    int failing = 0;
    int undecided = 0;
    std::int64_t successes = 0;
    for (const store::NodeFailureStats& node : other_nodes) {
        if (4 * node.bad > node.good) {
            ++failing;
        } else {
            ++(node.good > 0 ? healthy : undecided);
            successes += node.good;
        }
    }
    if (is_on_probation_ && healthy > failing && successes >= 2) {
        reset();
        return true;
    }
    is_on_probation_ = !is_on_probation_ && healthy + undecided > failing;
    if (is_on_probation_) suspended_until_ = now + suspension_time;
    next_check_ = failures_ + (is_on_probation_ ? probation_failures : std::min(failures_, 1024));
    return false;
}

std::span<const store::FailedTask> BadNodeDetector::avoided(Clock::time_point now) const {
    return now - last_failure_ < avoidance_time ? std::span{recent_failures_}
                                                : std::span<const store::FailedTask>{};
}

}  // namespace htcgrid::dispatcher
