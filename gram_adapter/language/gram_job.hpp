// A job as GRAM's languages describe it, and its translation into htcgrid's job description.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <htcgrid/job.hpp>

#include "libhtcgrid/json/messages.hpp"

namespace htcgrid::gram {

enum class JobType { multiple, single, mpi, condor };

struct StageRequest {
    std::vector<Transfer> transfers;  ///< A clean-up uses only `from`.
    std::optional<int> attempts;
    std::string credential;  ///< The key of a delegated credential, as are the two credentials in GramJob.
};

struct GramJob {
    std::string factory_address;
    std::string job_credential;
    std::string staging_credential;
    std::string local_user;
    std::string hold_state;

    std::string executable;
    std::string directory;
    std::vector<std::string> arguments;
    std::vector<std::pair<std::string, std::string>> environment;
    std::string stdin_path;
    std::string stdout_path;
    std::string stderr_path;
    std::vector<std::string> library_paths;

    JobType type = JobType::multiple;
    int count = 1;
    int host_count = 1;
    std::string project;
    std::string queue;
    // For the next four, zero means that none was given.
    Duration wall_time{};
    Duration cpu_time{};
    std::int64_t max_memory = 0;
    std::int64_t min_memory = 0;

    StageRequest stage_in;
    StageRequest stage_out;
    StageRequest clean_up;

    // These fields come from extensions.
    std::string name;
    NodeMode mode = NodeMode::vn;
    bool is_streamed = false;
    /// For a multijob, how long its allocations may take to start together.
    std::optional<Duration> joint_start;
    std::vector<std::string> ignored_extensions;

    // Only RSL sets these fields. See StagingOptions and StreamOptions for the first three.
    std::vector<std::string> directories;
    bool keeps_stdout = false;
    bool keeps_stderr = false;
    /// Whether the text may hold ${GLOBUS_*} variables that are yet to be replaced.
    bool has_variables = true;
};

/// The values of the ${GLOBUS_*} variables.
struct Variables {
    api::AccountInfo account;
    std::string job_id;
};

/// Returns nothing for a state at which a job cannot be held.
[[nodiscard]] std::optional<Stage> stage_held_at(std::string_view state);
[[nodiscard]] std::string why_not_held_at(std::string_view state);

/// A relative directory is taken from `base`, which is also the default.
[[nodiscard]] JobDescription translate(const GramJob& job, const Variables& variables,
                                       const std::string& base);

}  // namespace htcgrid::gram

template <>
struct htcgrid::Names<htcgrid::gram::JobType> {
    static constexpr std::array words{"multiple", "single", "mpi", "condor"};
};
