// The functions of a submit file's macros. Their arguments have already been expanded and looked up.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace htcgrid::workflow {

/// Whether `apply_function` knows the function. The name "$" stands for $$([EXPRESSION]).
[[nodiscard]] bool is_value_function(std::string_view function);
/// There must be at least one argument.
[[nodiscard]] std::string apply_function(std::string_view function,
                                         const std::vector<std::string>& arguments);

// The rest is defined in path_functions.cpp.

/// Whether the function is $BASENAME, $DIRNAME, or $F with any of its letters.
[[nodiscard]] bool is_path_function(std::string_view function);
/// `suffix` is the second argument of $BASENAME. $Ff resolves a relative path against `directory`.
[[nodiscard]] std::string apply_path_function(std::string_view function, std::string path,
                                              std::string_view suffix,
                                              const std::filesystem::path& directory);

}  // namespace htcgrid::workflow
