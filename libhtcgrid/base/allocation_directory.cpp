#include "libhtcgrid/base/allocation_directory.hpp"

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid {

AllocationDirectory::AllocationDirectory(const Home& home, const EnclosingBatchJob& job)
    : path_{home.batch() /
            ("own-" +
             sha256(fmt::format("{} {} {}", job.id.text(), job.array_index, host_name())).substr(0, 16))} {}

RoleLock AllocationDirectory::lock() const {
    std::optional<RoleLock> lock;
    const auto is_taken = [&] {
        try {
            make_private_directory(path_);
            lock = RoleLock::try_take(path_ / "lock");
        } catch (const Error&) {
            if (::access(path_.parent_path().c_str(), W_OK) != 0 || fs::exists(path_)) throw;
        }
        // The last holder may have removed the directory meanwhile.
        return lock && fs::exists(path_ / "lock") && !lock->is_orphaned();
    };
    if (!poll_until(is_taken, std::chrono::minutes{3}) || !lock)
        fail(ErrorKind::unavailable, "the launchers of an earlier command do not end",
             Remedy{"see {}", quote(log().native())});
    return std::move(*lock);
}

}  // namespace htcgrid
