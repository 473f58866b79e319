#pragma once

#include <set>
#include <string>
#include <string_view>

#include <htcgrid/job.hpp>

namespace htcgrid::db {

/// Says where the tables are worth another look. Hints may be lost or repeated: the tables are the truth.
struct Hint {
    bool work = false;             ///< Tasks became ready.
    bool pending_actions = false;  ///< Claimed tasks are to be stopped or recalled.
    bool partitions = false;       ///< Launchers or partitions came or went.
    bool callbacks = false;        ///< There are callbacks or output to send to subscribers.
    bool terminations = false;     ///< A grid resource's termination time is near.
    bool child_jobs = false;  ///< A task has a child job to submit, is deferred, or is yet to be cancelled.
    bool purged_inputs = false;  ///< A job that had input files has been purged.
    bool mail = false;           ///< A job that is to be reported by mail has ended.
    bool all_jobs = false;
    bool job_ended = false;  ///< One of the jobs that changed has ended.
    std::set<JobId> jobs;    ///< The jobs that changed.
    /// An administrator has asked every service to read its settings again. `everything` leaves this out.
    bool settings = false;

    [[nodiscard]] static Hint everything() {
        return {true, true, true, true, true, true, true, true, true, true, {}};
    }
    [[nodiscard]] bool empty() const {
        return !work && !pending_actions && !partitions && !callbacks && !terminations && !child_jobs &&
               !purged_inputs && !mail && !all_jobs && jobs.empty() && !settings;
    }
    void merge(const Hint& other);
    friend bool operator==(const Hint&, const Hint&) = default;
};

/// The result is short enough for a NOTIFY payload.
[[nodiscard]] std::string encode(const Hint& hint);
[[nodiscard]] Hint decode_hint(std::string_view payload);

}  // namespace htcgrid::db
