// The readers of the three dialects, and their common helpers.
#pragma once

#include "workflow/batch/script.hpp"

namespace htcgrid::workflow {

struct Directive {
    std::string option;  ///< The option includes its dashes.
    std::vector<std::string> values;

    /// Returns the value. Throws unless there is exactly one.
    [[nodiscard]] const std::string& value() const;
};

/// Each reader returns the options that it has ignored, to be named in a warning.
using Unused = std::vector<std::string>;
[[nodiscard]] Unused read_slurm(const Directive& directive, BatchScript& script);
[[nodiscard]] Unused read_pbs(const Directive& directive, BatchScript& script);
[[nodiscard]] Unused read_grid_engine(const Directive& directive, BatchScript& script);

[[nodiscard]] int positive_count(std::string_view text);
/// Parses [[HOURS:]MINUTES:]SECONDS.
[[nodiscard]] Duration clock_time(std::string_view text);
/// Parses a size into bytes. A bare number is taken to be in `unit`.
[[nodiscard]] std::int64_t amount_of_memory(std::string_view text, std::string_view unit);
void read_array(std::string_view text, JobDescription& job);
/// Reads a list such as "afterok:12:13,afterany:14".
void read_dependencies(std::string_view text, BatchScript& script);
/// Splits NAME=VALUE. For a bare NAME the value is empty.
[[nodiscard]] std::pair<std::string, std::string> name_and_value(std::string_view text);

}  // namespace htcgrid::workflow
