// Reads options as the schedulers' commands do, which is by the rules of getopt_long.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "workflow/source.hpp"

namespace htcgrid::workflow {

struct Option {
    std::string name;  ///< The long name without its dashes, or the letter if there is none.
    std::optional<std::string> value{};
    SourceLocation location{};  ///< It has no file if the option is from a command line.

    [[nodiscard]] std::string text() const { return value.value_or(""); }
    /// Returns the name with its dashes.
    [[nodiscard]] std::string spelling() const;
};

struct ParsedOptions {
    std::vector<Option> options;
    std::vector<std::string> operands;

    /// Returns the last option of that name, or null.
    [[nodiscard]] const Option* find(std::string_view name) const;
    /// Returns the entries of the comma-separated values of all options of that name.
    [[nodiscard]] std::vector<std::string> list(std::string_view name) const;
};

/// Whether the words after the first operand may be options too.
enum class AfterOperand { options, operands };

/// `syntax` is a list such as "J,job-name= H,hold exclusive? z". An option that ends with = needs a value,
/// and one that ends with ? may have one. Throws for an option that is not in the list.
[[nodiscard]] ParsedOptions parse_options(std::span<const std::string> words, std::string_view syntax,
                                          AfterOperand after_operand);

/// Whether a list of that form has an option of this name.
[[nodiscard]] bool has_option(std::string_view syntax, std::string_view name);

/// Calls `work`, and adds the option and its location to any error from it.
template <class Work>
void with_option(const Option& option, Work work) {
    const auto named = [&] { with_subject([&] { return option.spelling(); }, work); };
    option.location.file.empty() ? named() : with_location(option.location, named);
}

}  // namespace htcgrid::workflow
