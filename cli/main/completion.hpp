// Tab completion for shells. The candidates come from the option parser, so they always match it.
#pragma once

#include <span>

#include "libhtcgrid/config/arguments.hpp"

namespace htcgrid::cli {

inline constexpr std::string_view completion_flag = "--complete";

/// `words` follow the program's name, and the last is the one being typed. Prints a line for each way to
/// finish it, perhaps with a tab and a description. With no line, the shell offers files.
int print_completions(const CLI::App& app, std::span<const char* const> words);

}  // namespace htcgrid::cli
