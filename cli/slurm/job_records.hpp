// htcgrid's jobs and tasks, as the job records that Slurm's commands list.
#pragma once

#include "cli/slurm/commands.hpp"
#include "libhtcgrid/client/gateway.hpp"

namespace htcgrid::slurm {

/// squeue lists a job for this long after its end, unless it is asked for by its id.
inline constexpr std::chrono::hours listed_after_end{24};

struct SlurmState {
    std::string_view name;
    std::string_view code;
    std::string_view reason = "None";
};

/// One job, one task of an array, or those tasks of an array that have not started and are in the same state.
struct JobRecord {
    const api::ListedJob* job = nullptr;
    const api::ListedTasks* tasks = nullptr;  ///< The first of them, which stands for all.
    std::vector<IndexRange> indices{};
    bool is_batch_step = false;  ///< sacct has a second line for a job's script.

    [[nodiscard]] bool is_array() const { return !job->has_one_task; }
    [[nodiscard]] bool is_one_task() const;
    [[nodiscard]] const Resources& resources() const { return job->status.resources; }
    /// Returns the attempt that is running or that has ended the task, or an empty one.
    [[nodiscard]] const Attempt& attempt() const;
    [[nodiscard]] std::string label(const std::string& name, const std::string& otherwise = "") const;

    /// Returns text such as 7, 7_3 or 7_[4-9%2].
    [[nodiscard]] std::string id() const;
    /// Returns the number that the job's script has as SLURM_JOB_ID.
    [[nodiscard]] std::string raw_id() const;
    [[nodiscard]] std::string index_text() const;
    [[nodiscard]] SlurmState state() const;
    /// Returns the exit code and the signal, such as 3:0.
    [[nodiscard]] std::string exit_code() const;
    [[nodiscard]] std::string partition() const;
    [[nodiscard]] std::int64_t cpus() const { return std::int64_t{resources().cpus} * resources().nodes; }
    [[nodiscard]] std::optional<Timestamp> ended() const;
    [[nodiscard]] Duration run_time() const;
    /// Returns the file of the stream stdin, stdout or stderr.
    [[nodiscard]] std::string stream_path(const std::string& stream) const;
};

/// A job that a user has named, or some of its tasks.
struct NamedJob {
    JobId job{};
    std::vector<IndexRange> indices{};  ///< It is empty for the whole job.
};

/// Parses text such as 7, 7_3, 7_[1-5] or 7.batch.
[[nodiscard]] NamedJob parse_job_id(std::string_view text);

/// The records that a command asks for. An empty list matches all.
struct RecordFilter {
    std::vector<NamedJob> jobs{};
    std::vector<std::string> names{};
    std::vector<std::string> states{};  ///< They are names or codes, in any case.
    std::vector<std::string> users{};
    std::vector<std::string> partitions{};
    std::vector<std::string> accounts{};
    std::vector<std::string> hosts{};
    std::optional<Duration> ended_within{};
    bool splits_arrays = false;  ///< Whether each task has a record of its own even if it has not started.
};

/// Reads the filter's options that squeue, sacct and scancel share. They spell two of them differently, such
/// as --state and --states, so the caller gives those names.
[[nodiscard]] RecordFilter common_filter(const ParsedOptions& options, std::string_view state_option,
                                         std::string_view account_option);

class JobRecords {
public:
    /// It takes one request, unless there are very many.
    JobRecords(api::Gateway& gateway, const RecordFilter& filter);
    JobRecords(const JobRecords&) = delete;
    JobRecords& operator=(const JobRecords&) = delete;
    ~JobRecords() = default;

    [[nodiscard]] const std::vector<JobRecord>& all() const { return records_; }

private:
    std::vector<api::ListedJob> jobs_;
    std::vector<JobRecord> records_;
};

/// Starts a personal gateway if it is not running, since a job that is missing from a list counts as ended.
[[nodiscard]] api::Gateway running_gateway();

/// Returns the sites that are listed as partitions. The first is the default.
[[nodiscard]] std::vector<SiteInfo> partition_sites(std::vector<SiteInfo> sites);

/// Returns the task that each index stands for, or the whole job.
[[nodiscard]] std::vector<Target> targets_of(const NamedJob& named);

}  // namespace htcgrid::slurm
