#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

namespace htcgrid {

/// For each dotted key, what to do with its value, which comes as text, a list with commas.
/// It throws Error to refuse.
using TomlReaders = std::map<std::string, std::function<void(const std::string&)>>;

/// Keys may be in any letter case. An unknown key or a refused value is reported with file and line.
void read_toml_file(const std::filesystem::path& file, const TomlReaders& readers);

/// A TOML string.
[[nodiscard]] std::string toml_quote(const std::string& text);

}  // namespace htcgrid
