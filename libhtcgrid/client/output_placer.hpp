// Gives a job's downloaded output files their names, without replacing a file that is newer than the job.
//
// A file is newer if a job that was submitted later has delivered it, or if it has been changed in any other
// way since this job was submitted. An extended attribute tells which job has delivered a file. Where a file
// system has none, every file that was written since the submission counts as newer.
#pragma once

#include <optional>

#include "libhtcgrid/client/gateway.hpp"

namespace htcgrid::api {

class OutputPlacer {
public:
    OutputPlacer(Gateway& gateway, JobId job);

    /// Renames `temp_file` to `path`. If a newer file is there, the download gets the task's number added to
    /// its name. Returns the name that it got.
    fs::path place(const fs::path& temp_file, const OutputFile& file, const fs::path& path);

    /// Whether one of this job's tasks has delivered the file.
    [[nodiscard]] bool is_from_this_job(const fs::path& path) const;

private:
    [[nodiscard]] bool holds_newer_file(const fs::path& path, const fs::path& temp_file, TaskIndex index);
    [[nodiscard]] Timestamp submit_time_on_clock_of(const fs::path& temp_file);

    Gateway& gateway_;
    JobId job_;
    Timestamp submitted_;
    std::optional<Duration> gateway_lag_;  // How far the gateway's clock is behind this machine's.
};

}  // namespace htcgrid::api
