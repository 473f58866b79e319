// How HTCondor writes the values that its job ads and its submit files share.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace htcgrid::condor {

inline constexpr std::string_view blanks = " \t\r\n";

/// The new syntax, without its outer quotes: single quotes keep blanks, and two of them within those are one.
[[nodiscard]] std::vector<std::string> split_arguments(std::string_view text);
/// Without the empty words.
[[nodiscard]] std::vector<std::string> split_at_any(std::string_view text, std::string_view separators);
/// From NAME=value.
[[nodiscard]] std::map<std::string, std::string> variables_in(const std::vector<std::string>& entries);
/// Of transfer_output_files.
[[nodiscard]] std::vector<std::string> output_names(std::string_view list);

[[nodiscard]] std::filesystem::path without_final_slash(const std::string& name);
void refuse_url(std::string_view command, const std::string& name);

/// transfer_output_remaps: "name=path;name=path", where a backslash guards the next character.
class Remaps {
public:
    explicit Remaps(std::string_view list);

    [[nodiscard]] bool contains(const std::string& name) const { return paths_.contains(name); }
    /// Where an output goes that is listed so, and would otherwise get that name in that directory.
    [[nodiscard]] std::filesystem::path place(const std::filesystem::path& directory,
                                              const std::string& listed, const std::string& name) const;

private:
    std::map<std::string, std::string> paths_;
};

}  // namespace htcgrid::condor
