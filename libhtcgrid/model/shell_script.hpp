// Placeholders in a shell's script.
//
// The value is never written into the script. Each {} becomes a reference to a variable, quoted to suit the
// place where it stands, and a shell does not parse what a variable holds. The few places where a shell
// evaluates text a second time, such as eval and arithmetic, are refused.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace htcgrid {

enum class PlaceholderValue {
    text,
    number,  ///< A decimal number, which is harmless as code.
};

struct CompiledScript {
    /// The script without any {}. It takes the value as its first argument, and shifts the others down to $1.
    std::string text;
    bool uses_value = false;          ///< Whether any {} was a placeholder, and not in a comment or escaped.
    bool ends_with_argument = false;  ///< Whether its last word is a {} that is an argument of a program.
};

/// Throws, with a remedy, if the value of a {} could not stay text.
[[nodiscard]] CompiledScript compile_script(std::string_view script, PlaceholderValue value);

/// Replaces each {out} by a reference to the variable that holds the path of the task's result file.
[[nodiscard]] std::string refer_to_result_file(std::string_view script);

struct SimpleCommand {
    std::vector<std::string> words;  ///< Quotes, redirections and leading assignments are removed.
    std::string input_file;          ///< The FILE of `< FILE`, or empty.
};

using ShellVariables = std::map<std::string, std::string>;

/// The commands of a script, as far as it can be read. $NAME, ${NAME} and ~ are replaced if `variables` has
/// their values. Any other expansion leaves a "$" in its word.
[[nodiscard]] std::vector<SimpleCommand> simple_commands(std::string_view script,
                                                         const ShellVariables& variables = {});

}  // namespace htcgrid
