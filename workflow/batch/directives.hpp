// The readers of qsub's directives, and the forms of value that several schedulers have.
#pragma once

#include "workflow/batch/script.hpp"

namespace htcgrid::workflow {

struct DirectiveLine {
    std::vector<std::string> words;
    SourceLocation location;
};

void read_pbs(std::span<const DirectiveLine> lines, BatchScript& script, Warnings& warnings);
void read_grid_engine(std::span<const DirectiveLine> lines, BatchScript& script, Warnings& warnings);

/// Splits what follows a directive's mark into words, up to a comment.
[[nodiscard]] std::vector<std::string> directive_words(std::string_view text, Dialect dialect);

[[noreturn]] void refuse_option(std::string_view remedy);
inline constexpr std::string_view release_later = "submit the job held, and release it at that time";
void warn_of_no_effect(const SourceLocation& location, std::string_view what, Warnings& warnings);
/// Warns if a script may count on starting in the home directory, as qsub's scripts do by default.
void warn_of_start_directory(const SourceLocation& location, const BatchScript& script, Warnings& warnings);

/// Makes any bytes fit to be a job's name.
[[nodiscard]] std::string job_name(std::string_view text);
[[nodiscard]] int whole_number(std::string_view text, int least, int most);
[[nodiscard]] int positive_count(std::string_view text);
[[nodiscard]] int count_or_zero(std::string_view text);
[[nodiscard]] bool yes_or_no(std::string_view text);
/// Parses [[HOURS:]MINUTES:]SECONDS.
[[nodiscard]] Duration clock_time(std::string_view text);
/// Parses a size, where a bare number is in bytes.
[[nodiscard]] std::int64_t amount_of_memory(std::string_view text);
/// Returns the path in [HOST:]PATH.
[[nodiscard]] std::string path_without_host(const std::string& text);
/// Splits NAME=VALUE. For a bare NAME the value is empty.
[[nodiscard]] std::pair<std::string, std::string> name_and_value(std::string_view text);
/// Splits a list such as A=1,B='2,3',C at the commas that are not quoted. Only Slurm leaves the quotes in.
[[nodiscard]] std::vector<std::string> variable_list(std::string_view text, Dialect dialect);
/// The need for a resource of qsub's -l that htcgrid has no meaning for.
[[nodiscard]] SiteNeed need_for_resource(const std::string& entry, const SourceLocation& location);

void read_array(std::string_view text, JobDescription& job);
/// Reads a list such as "afterok:12:13,afterany:14". The script must have its name already.
void read_dependencies(std::string_view text, BatchScript& script);

}  // namespace htcgrid::workflow
