// Placeholders in a shell's script.
//
// The value is never written into the script. Each placeholder becomes a reference to a variable, quoted to
// suit the place where it stands, and a shell does not parse what a variable holds. The few places where a
// shell evaluates text a second time, such as eval and arithmetic, are refused.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "libhtcgrid/model/placeholders.hpp"

namespace htcgrid {

struct CompiledScript {
    /// The script without any placeholder. It takes the `values` as its first arguments, and shifts the
    /// others down to $1.
    std::string text;
    std::vector<std::string> values;  ///< The placeholders that it had, apart from comments and escapes.
    bool ends_with_argument =
        false;  ///< Whether its last word is a placeholder that is a program's argument.
};

/// The variable in which a compiled script keeps the argument at that position of `values`.
[[nodiscard]] std::string value_variable(std::size_t position);

/// Throws, with a remedy, if the value of a placeholder could not stay text.
[[nodiscard]] CompiledScript compile_script(std::string_view script, const Placeholders& placeholders);

/// Returns a script that does what the compiled one does with these values, for people to read.
[[nodiscard]] std::string script_with_values(std::string_view script, const Placeholders& placeholders,
                                             const PlaceholderValues& values);

/// Replaces each {out} by a reference to the variable that holds the path of the task's result file.
[[nodiscard]] std::string refer_to_result_file(std::string_view script);

struct SimpleCommand {
    std::vector<std::string> words;           ///< Quotes, redirections and leading assignments are removed.
    std::string input_file;                   ///< The FILE of `< FILE`, or empty.
    std::vector<std::string> replaced_files;  ///< The FILE of each `> FILE`.
};

using ShellVariables = std::map<std::string, std::string>;

/// The commands of a script, as far as it can be read. $NAME, ${NAME} and ~ are replaced if `variables` has
/// their values. Any other expansion leaves a "$" in its word.
[[nodiscard]] std::vector<SimpleCommand> simple_commands(std::string_view script,
                                                         const ShellVariables& variables = {});

}  // namespace htcgrid
