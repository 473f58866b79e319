// The paths and byte ranges that clients ask for in a session. Nothing here does I/O.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace htcgrid::arc {

/// Removes empty parts and ".", so the session itself is "". Returns nothing for a path that is too long, or
/// that has ".." or a NUL.
[[nodiscard]] std::optional<std::string> normal_session_path(std::string_view path);

/// Sorts the paths, and drops each that is the same as another or lies within another. "." holds all.
[[nodiscard]] std::vector<std::string> without_covered_paths(std::vector<std::string> paths);

/// Maps each name to the size of its file, or to nothing for a directory.
using DirectoryEntries = std::map<std::string, std::optional<std::int64_t>>;

/// Lists a directory, given the paths and sizes of all files. Only the session itself exists when it is
/// empty.
[[nodiscard]] std::optional<DirectoryEntries> list_directory(const std::map<std::string, std::int64_t>& files,
                                                             const std::string& directory);

struct ByteRange {
    std::int64_t first = 0;
    std::int64_t end = 0;  ///< It is `first` or less if the file has none of the bytes.
};

/// Reads a Range header for a file of that size. It returns nothing unless the header asks for one range, and
/// the whole file is then the answer.
[[nodiscard]] std::optional<ByteRange> parse_range(std::string_view header, std::int64_t size);

}  // namespace htcgrid::arc
