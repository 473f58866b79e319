// Parses a script with the directives of Slurm, PBS or Grid Engine. No I/O.
#pragma once

#include <htcgrid/job.hpp>

#include "libhtcgrid/base/host.hpp"
#include "workflow/batch/layout.hpp"
#include "workflow/batch/options.hpp"

namespace htcgrid::workflow {

enum class Dialect { none, slurm, pbs, grid_engine };

/// Something that a script asks of its nodes, such as a feature, which only some sites can give.
struct SiteNeed {
    Option option;  ///< A site gives it if its partitions are ordered with this option.
    /// If this is set, the named resource gives it too, where a site or a pool has that.
    std::optional<std::pair<std::string, double>> amount{};
};

/// Which stream also takes the other.
enum class JoinedStreams { none, in_stdout, in_stderr };

struct BatchScript {
    Dialect dialect = Dialect::none;
    std::string text;
    std::vector<std::string> interpreter{};
    /// The job has no command yet, and of its resources only the time, the mode and the named ones. Its
    /// directory may be relative.
    JobDescription job = JobDescription();

    LayoutRequest request = LayoutRequest();
    RankLayout layout = RankLayout();  ///< `fit_to_sites` sets it.
    int processes_per_rank = 1;        ///< One of PBS's chunks can hold several MPI processes.
    std::vector<std::string> queues{};
    std::vector<SiteNeed> site_needs{};
    std::vector<std::string> after_names{};  ///< Patterns for the names of jobs that must have ended first.

    bool inherits_environment = true;
    bool loads_login_environment = false;
    std::vector<std::string> passed_variables{};  ///< Each is NAME or NAME=VALUE.
    Environment variables{};                      ///< The scheduler's variables that restate an option.
    std::optional<std::vector<std::string>> propagated_limits{};  ///< By default all soft limits are.
    std::string umask{};  ///< It is in octal, or empty to keep the submitter's.

    // These paths are as the script gives them, with the scheduler's placeholders.
    std::string stdin_pattern{};
    std::string stdout_pattern{};
    std::string stderr_pattern{};
    JoinedStreams joined = JoinedStreams::none;
    bool appends = false;

    /// Whether the word stands by itself in the script's commands, as the name of a program or variable does.
    [[nodiscard]] bool mentions(std::string_view word) const;
    /// Whether it names a program that starts ranks.
    [[nodiscard]] bool starts_ranks() const;
};

[[nodiscard]] bool has_directives(std::string_view text);

/// Returns a script that no directive has been applied to yet.
[[nodiscard]] BatchScript plain_script(std::string text, const std::string& name);

/// Returns the options of the #SBATCH lines that sbatch would read. Unless `ignores_others` is set, it throws
/// if only another scheduler's directives are there.
[[nodiscard]] std::vector<Option> sbatch_directives(std::string_view text, const std::string& file,
                                                    bool ignores_others, Warnings& warnings);

/// Reads a script of any dialect. The submitter's variables may hold options too.
[[nodiscard]] BatchScript read_batch_script(std::string_view text, const std::string& file,
                                            const Environment& submitter_variables, Warnings& warnings);

}  // namespace htcgrid::workflow
