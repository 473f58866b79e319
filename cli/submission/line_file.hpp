// Reads the files of --each-line and --commands.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace htcgrid::cli {

/// A list of commands has comments, and also continued lines and directives.
enum class Comments { keep, skip };

/// Reads a file, or standard input for "-".
[[nodiscard]] std::string read_source(const std::string& path);
[[nodiscard]] std::string name_of_source(const std::string& path);

/// Returns the lines that are not blank, without line ends or a byte-order mark, and otherwise byte for byte.
/// UTF-16 becomes UTF-8. `source` names the file in errors.
[[nodiscard]] std::vector<std::string> split_lines(std::string_view content, std::string_view source,
                                                   Comments comments);

[[nodiscard]] std::vector<std::string> read_lines(const std::string& path, Comments comments);

}  // namespace htcgrid::cli
