#pragma once

#include <set>
#include <string>
#include <string_view>

#include <htcgrid/job.hpp>

namespace htcgrid::db {

/// Says where the tables are worth another look. Hints may be lost or repeated: the tables are the truth.
struct Hint {
    bool work = false;        ///< Tasks became ready.
    bool wishes = false;      ///< Tasks are to be stopped or recalled.
    bool partitions = false;  ///< Launchers or partitions came or went.
    bool notices = false;     ///< Subscribers are to be told something.
    bool endings = false;     ///< A grid resource's termination time is near.
    bool plans = false;       ///< A node has written one.
    bool all_jobs = false;
    bool job_ended = false;  ///< One of the jobs that changed.
    std::set<JobId> jobs;    ///< These changed.

    [[nodiscard]] static Hint everything() { return {true, true, true, true, true, true, true, true, {}}; }
    [[nodiscard]] bool empty() const {
        return !work && !wishes && !partitions && !notices && !endings && !plans && !all_jobs && jobs.empty();
    }
    void merge(const Hint& other);
    friend bool operator==(const Hint&, const Hint&) = default;
};

/// Short enough for a NOTIFY.
[[nodiscard]] std::string encode(const Hint& hint);
[[nodiscard]] Hint decode_hint(std::string_view payload);

}  // namespace htcgrid::db
