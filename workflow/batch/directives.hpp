// What the readers of the three dialects share.
#pragma once

#include "workflow/batch/script.hpp"

namespace htcgrid::workflow {

struct Directive {
    std::string option;  ///< With its dashes.
    std::vector<std::string> values;

    /// Throws unless there is one.
    [[nodiscard]] const std::string& value() const;
};

/// Each returns what it has no use for, to be named in a warning.
using Unused = std::vector<std::string>;
[[nodiscard]] Unused read_slurm(const Directive& directive, BatchScript& script);
[[nodiscard]] Unused read_pbs(const Directive& directive, BatchScript& script);
[[nodiscard]] Unused read_grid_engine(const Directive& directive, BatchScript& script);

[[nodiscard]] int positive_count(std::string_view text);
/// [[HOURS:]MINUTES:]SECONDS.
[[nodiscard]] Duration clock_time(std::string_view text);
/// A bare number is so many of that unit.
[[nodiscard]] std::int64_t amount_of_memory(std::string_view text, std::string_view unit);
void read_array(std::string_view text, JobDescription& job);
/// "afterok:12:13,afterany:14".
void read_dependencies(std::string_view text, BatchScript& script);
/// NAME=VALUE, or NAME and nothing.
[[nodiscard]] std::pair<std::string, std::string> name_and_value(std::string_view text);

}  // namespace htcgrid::workflow
