// PostgreSQL needs room on its disk even to cancel or purge a job, and to restart after it has failed to
// write its log. So personal mode keeps a file that only takes up space, and shrinks it for a while when that
// is needed. No task is started while the disk is full, so that the room is not spent on new results.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "libhtcgrid/base/home.hpp"
#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/db/connection.hpp"
#include "server/api/disk_space.hpp"

namespace htcgrid::server {

class DiskReserve final : public DiskSpace {
public:
    DiskReserve(const Home& home, const std::string& conninfo);
    /// If the disk is full it leaves room, for PostgreSQL to stop and for the next start.
    ~DiskReserve() override;

    [[nodiscard]] bool is_full() override;
    void lend_room() override;

    /// Returns the result of the last measurement, which is at most two seconds old.
    [[nodiscard]] bool was_full() const { return was_full_; }

private:
    void run(const std::stop_token& stop);
    /// Lets PostgreSQL give back the space that it no longer needs. It says whether PostgreSQL answered.
    bool compact_database();
    /// Shrinks the reserve for good, so that tasks run again and their results use the space inside the
    /// tables.
    void rely_on_table_space();

    // The caller of these holds the mutex.
    [[nodiscard]] std::int64_t available() const;
    [[nodiscard]] bool can_allocate(std::int64_t bytes) const;
    bool measure();
    /// The reserve keeps at least `kept` bytes.
    void lend(std::int64_t kept);
    void refill();

    fs::path directory_;
    Fd file_;
    db::Connection connection_;
    std::mutex mutex_;
    std::condition_variable_any stop_signal_;
    std::int64_t size_ = 0;
    std::int64_t lent_ = 0;
    Clock::time_point lent_until_;
    std::atomic<Clock::time_point> vacuum_until_;  ///< A request may be freeing space until then.
    std::atomic<bool> was_full_ = false;
    std::jthread thread_;
};

}  // namespace htcgrid::server
