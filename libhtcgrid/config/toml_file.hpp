#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace htcgrid {

/// For each dotted key, what to do with its value, which comes as text, a list with commas. A key that is
/// written here with [] after it gets a list's entries one by one, and with {} a table's, as KEY=VALUE.
/// [words] is like [], but refuses a lone text with spaces. A reader throws Error to refuse.
using TomlReaders = std::map<std::string, std::function<void(const std::string&)>>;

/// Tables such as [site.NAME], whose names the writer chooses.
struct TomlFamily {
    std::string key;
    std::function<TomlReaders(const std::string& name)> open;
    std::function<void()> close;  ///< May refuse the table as a whole.
};

/// Keys may be in any letter case, with - for _. An unknown key or a refused value is reported with file
/// and line.
void read_toml_file(const std::filesystem::path& file, const TomlReaders& readers,
                    const std::vector<TomlFamily>& families = {});

/// Likewise for the content of such a file.
void read_toml(std::string_view content, const std::filesystem::path& file, const TomlReaders& readers,
               const std::vector<TomlFamily>& families = {});

/// A TOML string.
[[nodiscard]] std::string toml_quote(const std::string& text);

}  // namespace htcgrid
