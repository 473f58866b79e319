#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace htcgrid {

/// Maps each dotted key to a function that reads its value. The value arrives as text, and a list arrives
/// joined by commas. A suffix on the key changes that: with [] the reader gets a list's entries one by one,
/// and with {} it gets a table's entries, as KEY=VALUE. [words] is like [], but refuses a single string that
/// has spaces. A reader throws Error to refuse a value.
using TomlReaders = std::map<std::string, std::function<void(const std::string&)>>;

/// A group of tables such as [site.NAME], whose names the file's author chooses.
struct TomlNamedTables {
    std::string key;
    std::function<TomlReaders(const std::string& name)> open;
    std::function<void()> close;  ///< Is called after each table, and may throw to refuse it as a whole.
    bool is_list = false;         ///< Whether they are written [[KEY]], and have an order in place of names.
};

/// Keys may be in any letter case, with - for _. An unknown key or a refused value is reported with file
/// and line.
void read_toml_file(const std::filesystem::path& file, const TomlReaders& readers,
                    const std::vector<TomlNamedTables>& named_tables = {});

/// As `read_toml_file`, for content that has already been read from `file`.
void read_toml(std::string_view content, const std::filesystem::path& file, const TomlReaders& readers,
               const std::vector<TomlNamedTables>& named_tables = {});

/// Quotes the text as a TOML string.
[[nodiscard]] std::string toml_quote(const std::string& text);

}  // namespace htcgrid
