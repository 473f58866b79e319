#include "server/personal/disk_reserve.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/db/disk_full.hpp"
#include "libhtcgrid/store/vacuum.hpp"

namespace htcgrid::server {
namespace {

constexpr std::int64_t reserve_bytes = 64 * mebibyte;
/// PostgreSQL's log grows by 16M at a time. With less room than this the disk counts as full.
constexpr std::int64_t working_room = 20 * mebibyte;
/// This is left free when lent room is taken back, for log files and small changes.
constexpr std::int64_t leftover_room = 2 * mebibyte;

/// This is long enough for cancelled tasks to end and be recorded.
constexpr Clock::duration loan_time = std::chrono::seconds{20};
constexpr Clock::duration compaction_interval = std::chrono::seconds{5};
constexpr Clock::duration disk_check_interval = std::chrono::seconds{2};

bool has_database_run_out() {
    return db::DiskFullReports::any_within(2 * disk_check_interval);
}

}  // namespace

DiskReserve::DiskReserve(const Home& home, const std::string& conninfo)
    : directory_{home.database()},
      file_{::open((directory_ / "reserve").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)},
      connection_{conninfo} {
    // A copy of the home may have made the file sparse, and then it holds less than its length.
    if (struct stat status{}; ::fstat(file_.get(), &status) == 0)
        size_ = status.st_blocks * 512 >= status.st_size ? status.st_size : 0;
    if (measure()) lend(0);
    thread_ = std::jthread{[this](const std::stop_token& stop) { run(stop); }};
}

DiskReserve::~DiskReserve() {
    thread_ = {};
    lend_room();
}

bool DiskReserve::is_full() {
    const std::scoped_lock lock{mutex_};
    return measure();
}

void DiskReserve::lend_room() {
    const std::scoped_lock lock{mutex_};
    if (!measure()) return;
    lend(0);
    vacuum_until_ = lent_until_;
}

std::int64_t DiskReserve::available() const {
    std::error_code error;
    const std::uintmax_t bytes = fs::space(directory_, error).available;
    return static_cast<std::int64_t>(
        std::min<std::uintmax_t>(bytes, std::numeric_limits<std::int64_t>::max()));
}

/// Only an attempt shows whether a quota allows it.
bool DiskReserve::can_allocate(std::int64_t bytes) const {
    if (available() < bytes) return false;
    const TemporaryFile trial{directory_ / "reserve.trial"};
    const Fd file{::open(trial.path().c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)};
    const int error = file ? ::posix_fallocate(file.get(), 0, bytes) : errno;
    return error != ENOSPC && error != EDQUOT;
}

bool DiskReserve::measure() {
    const std::int64_t needed = lent_ + working_room;
    const bool is_full = was_full_ || has_database_run_out() ? !can_allocate(needed) : available() < needed;
    if (was_full_.exchange(is_full) == is_full) return is_full;
    if (is_full) {
        log::warn("the disk of {} has less than {} free, so no task is started", directory_.native(),
                  format_size(working_room));
    } else {
        log::info("the disk of {} has room again", directory_.native());
    }
    return is_full;
}

void DiskReserve::lend(std::int64_t kept) {
    lent_until_ = Clock::now() + loan_time;
    // What was lent before has to last until it is nearly spent.
    if (can_allocate(lent_ > 0 && !has_database_run_out() ? leftover_room : working_room)) return;
    const std::int64_t size = std::max(size_ - working_room, std::min(size_, kept));
    if (::ftruncate(file_.get(), size) != 0) return;
    lent_ += std::exchange(size_, size) - size;
}

void DiskReserve::refill() {
    if (size_ >= reserve_bytes || (was_full_ && Clock::now() < lent_until_)) return;
    const std::int64_t room = available();
    // On a small disk the reserve stays small, so that it is never what fills the disk.
    const std::int64_t growth = std::min(
        reserve_bytes - size_, std::max(std::min(lent_, room - leftover_room), room - 2 * working_room));
    lent_ = 0;
    if (growth < mebibyte) return;
    const bool has_grown =
        ::posix_fallocate(file_.get(), size_, growth) == 0 && (was_full_ || can_allocate(working_room));
    if (has_grown) size_ += growth;
    static_cast<void>(::ftruncate(file_.get(), size_) == 0);
}

void DiskReserve::rely_on_table_space() {
    const std::scoped_lock lock{mutex_};
    const std::int64_t size = std::min(size_, working_room);
    if (::ftruncate(file_.get(), size) != 0) return;
    size_ = size;
    lent_ = 0;
}

bool DiskReserve::compact_database() {
    try {
        connection_.drop_if_unresponsive();
        if (Clock::now() < vacuum_until_.load() && store::vacuum(connection_) >= working_room)
            rely_on_table_space();
        store::checkpoint(connection_);
        return true;
    } catch (const Error&) {
        return false;
    }
}

void DiskReserve::run(const std::stop_token& stop) {
    Clock::time_point next_compaction;
    while (!stop.stop_requested()) {
        bool is_database_down = false;
        if (was_full_ && Clock::now() >= next_compaction) {
            is_database_down = !compact_database();
            if (!is_database_down) next_compaction = Clock::now() + compaction_interval;
        }
        std::unique_lock lock{mutex_};
        // The results of running tasks may use the reserve, but not the part that a cancellation needs.
        if (measure() && (is_database_down || has_database_run_out()))
            lend(is_database_down ? 0 : working_room);
        refill();
        stop_signal_.wait_for(lock, stop, disk_check_interval, [] { return false; });
    }
}

}  // namespace htcgrid::server
