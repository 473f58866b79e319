#include "cli/slurm/step_share.hpp"

#include <fcntl.h>

#include <thread>

namespace htcgrid::slurm {

StepShare::StepShare(const StepPlan& plan, const fs::path& directory)
    : file_{open_file(directory / "steps", O_RDWR | O_CREAT | O_APPEND)} {
    using namespace std::chrono_literals;
    for (auto pause = 10ms; !try_to_take(plan); pause = std::min(2 * pause, 250ms))
        std::this_thread::sleep_for(pause);
    // The file grows by a byte for each step, so its length counts them.
    write_all(file_.get(), "s", "the list of steps");
    step_ = static_cast<int>(::lseek(file_.get(), 0, SEEK_CUR)) - 1;
}

bool StepShare::try_to_take(const StepPlan& plan) {
    devices_ = {plan.job_devices.begin(), plan.job_devices.begin() + plan.devices};
    if (plan.overlaps) return true;
    const bool has_cpus = std::ssize(lock_some(0, plan.job_cpus, plan.cpus)) == plan.cpus;
    devices_.clear();
    for (const int position :
         lock_some(plan.job_cpus, static_cast<int>(plan.job_devices.size()), plan.devices))
        devices_.push_back(plan.job_devices[position]);
    if (has_cpus && std::ssize(devices_) == plan.devices) return true;
    lock(F_UNLCK, 0, 0);
    return false;
}

std::vector<int> StepShare::lock_some(off_t start, int count, int wanted) {
    std::vector<int> positions;
    for (int position = 0; position < count && std::ssize(positions) < wanted; ++position) {
        if (lock(F_WRLCK, start + position, 1)) positions.push_back(position);
    }
    return positions;
}

bool StepShare::lock(short type, off_t start, off_t length) {
    struct flock range{.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
    if (::fcntl(file_.get(), F_SETLK, &range) == 0) return true;
    if (errno != EAGAIN && errno != EACCES) fail_on_file("lock", "the list of steps");
    return false;
}

}  // namespace htcgrid::slurm
