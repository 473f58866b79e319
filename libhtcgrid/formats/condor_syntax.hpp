// How HTCondor writes the values that its job ads and its submit files share.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace htcgrid::condor {

inline constexpr std::string_view blanks = " \t\r\n";

/// Splits arguments in HTCondor's new syntax, given without the outer double quotes. Single quotes protect
/// blanks, and within them two single quotes stand for one.
[[nodiscard]] std::vector<std::string> split_arguments(std::string_view text);
/// Splits a value of a submit file that is in the new syntax, and so is in double quotes.
[[nodiscard]] std::vector<std::string> split_quoted(std::string_view text);
/// Splits the text at any of the separators, and drops empty words.
[[nodiscard]] std::vector<std::string> split_at_any(std::string_view text, std::string_view separators);
/// Parses entries of the form NAME=value.
[[nodiscard]] std::map<std::string, std::string> variables_in(const std::vector<std::string>& entries);
/// Parses the value of transfer_output_files.
[[nodiscard]] std::vector<std::string> output_names(std::string_view list);

[[nodiscard]] std::filesystem::path without_final_slash(const std::string& name);
void refuse_url(std::string_view command, const std::string& name);

/// The value of transfer_output_remaps: "name=path;name=path". A backslash escapes the next character.
class Remaps {
public:
    explicit Remaps(std::string_view list);

    [[nodiscard]] bool contains(const std::string& name) const { return paths_.contains(name); }
    /// Returns the destination of an output that the job lists as `listed`. Without a remap it is `directory
    /// / name`.
    [[nodiscard]] std::filesystem::path place(const std::filesystem::path& directory,
                                              const std::string& listed, const std::string& name) const;

private:
    std::map<std::string, std::string> paths_;
};

}  // namespace htcgrid::condor
