#include "libhtcgrid/model/partition.hpp"

#include <algorithm>

namespace htcgrid {

bool PartitionInfo::is_unproved() const {
    constexpr Duration proving_time = std::chrono::minutes{1};
    return joined == 0 || (finished_tasks == 0 &&
                           run_time < std::min(proving_time, time_limit.value_or(2 * proving_time) / 2));
}

bool SubmitBackoff::applies_to(const std::string& site_name, const PartitionGroup& group) const {
    return site == site_name && owner == group.owner.value_or("") && project == group.project.value_or("") &&
           queue == group.queue && scheduler_options == group.scheduler_options;
}

Duration SubmitBackoff::pause_left() const {
    using namespace std::chrono_literals;
    const Duration pause = 1s * (1U << static_cast<unsigned>(std::clamp(failures_in_a_row - 1, 0, 10)));
    return std::max(std::min<Duration>(pause, 10min) - age, Duration{});
}

}  // namespace htcgrid
