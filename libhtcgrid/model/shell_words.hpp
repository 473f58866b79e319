// Finds the places where bash evaluates a word again after expanding it. An input line that lands there could
// run commands: in arithmetic, for example, a[$(date)] runs date. The words given to these functions have
// lost their quotes, and have a mark in place of each placeholder.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace htcgrid {

inline constexpr char text_mark = '\0';    ///< It stands for a placeholder whose value may be any text.
inline constexpr char number_mark = '\1';  ///< It stands for one whose value is a number.

[[nodiscard]] bool has_text_mark(std::string_view word);

[[nodiscard]] bool is_variable_name(std::string_view word);

/// Whether a word at the start of a command is a keyword or an assignment, so that the program comes later.
[[nodiscard]] bool precedes_program(std::string_view word);

/// Whether a {} is in a sequence expression, as in {1..{}}.
[[nodiscard]] bool is_in_sequence(std::string_view word);

/// Whether a {} is in the subscript of an assignment, as in a[{}]=1.
[[nodiscard]] bool is_in_subscript(std::string_view word);

/// Whether two neighbouring words within [[ ]] make bash evaluate a {}, as in [[ {} -gt 1 ]].
[[nodiscard]] bool is_evaluated_by_test(std::string_view left, std::string_view right);

/// The program of a simple command that would take a {} as code or as a variable's name, if there is one.
[[nodiscard]] std::optional<std::string> program_that_evaluates(std::span<const std::string> words);

/// A sentence on how to give a line to a program that `program_that_evaluates` has named.
[[nodiscard]] std::string advice_for_code_of(const std::string& program);

/// Whether the command is an interpreter that takes its standard input as its program.
[[nodiscard]] bool runs_its_input(std::span<const std::string> words);

}  // namespace htcgrid
