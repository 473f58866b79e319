#include "gram_adapter/arc/session_paths.hpp"

#include <algorithm>
#include <set>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::arc {

std::optional<std::string> normal_session_path(std::string_view path) {
    if (std::ssize(path) > limits::session_path_bytes || path.find('\0') != std::string_view::npos)
        return std::nullopt;
    std::string normal;
    for (const std::string_view part : split(path, '/')) {
        if (part == "..") return std::nullopt;
        if (!part.empty() && part != ".") normal.append(normal.empty() ? "" : "/").append(part);
    }
    return normal;
}

std::vector<std::string> without_covered_paths(std::vector<std::string> paths) {
    const std::set<std::string> all{paths.begin(), paths.end()};
    if (all.contains(".")) return {"."};
    paths.assign(all.begin(), all.end());
    std::erase_if(paths, [&](const std::string& path) {
        for (std::size_t slash = path.find('/'); slash != std::string::npos;
             slash = path.find('/', slash + 1)) {
            if (all.contains(path.substr(0, slash))) return true;
        }
        return false;
    });
    return paths;
}

std::optional<DirectoryEntries> list_directory(const std::map<std::string, std::int64_t>& files,
                                               const std::string& directory) {
    const std::string prefix = directory.empty() ? "" : directory + "/";
    DirectoryEntries entries;
    for (auto file = files.lower_bound(prefix); file != files.end() && file->first.starts_with(prefix);
         ++file) {
        const std::string rest = file->first.substr(prefix.size());
        const std::size_t slash = rest.find('/');
        entries[rest.substr(0, slash)] =
            slash == std::string::npos ? std::optional{file->second} : std::nullopt;
    }
    return entries.empty() && !directory.empty() ? std::nullopt : std::optional{entries};
}

std::optional<ByteRange> parse_range(std::string_view header, std::int64_t size) {
    constexpr std::string_view unit = "bytes=";
    if (!header.starts_with(unit) || size == 0) return std::nullopt;
    const std::vector<std::string_view> ends = split(trim(header.substr(unit.size())), '-');
    if (ends.size() != 2) return std::nullopt;
    const auto first = to_integer<std::int64_t>(ends[0]);
    const auto last = to_integer<std::int64_t>(ends[1]);
    if (ends[0].empty() && last) return ByteRange{size - std::min(*last, size), size};
    if (first && ends[1].empty()) return ByteRange{*first, size};
    if (first && last && *first <= *last) return ByteRange{*first, std::min(*last, size - 1) + 1};
    return std::nullopt;
}

}  // namespace htcgrid::arc
