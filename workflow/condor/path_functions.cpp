// Paths are cut as text, as HTCondor cuts them. std::filesystem would merge slashes and treat dots otherwise.
#include <algorithm>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "workflow/condor/macro_functions.hpp"

namespace htcgrid::workflow {
namespace {

struct PathPieces {
    std::string directory;  // It ends with a slash, unless it is empty.
    std::string stem;
    std::string extension;
};

PathPieces pieces_of(const std::string& path) {
    const std::size_t name = path.rfind('/') + 1;
    const std::size_t dot = path.rfind('.');
    const std::size_t extension = dot != std::string::npos && dot > name ? dot : path.size();
    return {path.substr(0, name), path.substr(name, extension - name), path.substr(extension)};
}

/// For example, the last two directories of "a/b/c/" are "b/c/".
std::string last_directories(const std::string& directory, std::ptrdiff_t count) {
    // HTCondor drops the whole value, or crashes, if there are too few.
    if (!directory.empty() && std::ranges::count(directory, '/') < count)
        refuse("$F asks for {} directories, and {} has fewer", count, quote(directory));
    for (std::size_t at = directory.size(); at > 0; --at) {
        if (directory[at - 1] == '/' && count-- == 0) return directory.substr(at);
    }
    return directory;
}

/// The letters choose the directory (p), its last components (one for each d), the name (n) and the extension
/// (x). With b, a directory alone loses its final slash, and an extension alone its dot.
std::string select_pieces(std::string_view letters, const std::string& path) {
    const auto has = [&](char letter) { return letters.find(letter) != std::string_view::npos; };
    if (letters.find_first_of("pdnx") == std::string_view::npos) return path;
    const auto [whole_directory, stem, extension] = pieces_of(path);
    std::string directory = has('p') ? whole_directory : "";
    if (has('d')) directory = last_directories(whole_directory, std::ranges::count(letters, 'd'));
    if (has('n')) return directory + stem + (has('x') ? extension : "");
    if (has('x') && !directory.empty()) return directory + stem + extension;
    if (has('x')) return extension.substr(has('b') && !extension.empty() ? 1 : 0);
    if (has('b') && !directory.empty()) directory.pop_back();
    return directory;
}

std::string base_name(const std::string& path, std::string_view suffix) {
    std::string name = select_pieces("nx", path);
    if (lower_case(name).ends_with(lower_case(suffix))) name.resize(name.size() - suffix.size());
    return name;
}

}  // namespace

bool is_path_function(std::string_view function) {
    return function == "BASENAME" || function == "DIRNAME" ||
           (function.starts_with('F') &&
            lower_case(function.substr(1)).find_first_not_of("abdfnpquwx") == std::string::npos);
}

std::string apply_path_function(std::string_view function, std::string path, std::string_view suffix,
                                const std::filesystem::path& directory) {
    if (path.size() > 1 && path.front() == path.back() && (path.front() == '"' || path.front() == '\''))
        path = path.substr(1, path.size() - 2);
    if (function == "BASENAME") return base_name(path, suffix);
    if (function == "DIRNAME") return select_pieces("p", path);
    const std::string letters = lower_case(function.substr(1));
    const auto has = [&](char letter) { return letters.find(letter) != std::string::npos; };
    if (has('f') && !path.starts_with('/')) path = directory / path.substr(path.starts_with("./") ? 2 : 0);
    if (has('u')) std::ranges::replace(path, '\\', '/');
    if (has('w')) std::ranges::replace(path, '/', '\\');
    const std::string quotation_mark(has('q') ? 1 : 0, has('a') ? '\'' : '"');
    return quotation_mark + select_pieces(letters, path) + quotation_mark;
}

}  // namespace htcgrid::workflow
