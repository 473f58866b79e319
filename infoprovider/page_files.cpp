#include "infoprovider/page_files.hpp"

#include <algorithm>

namespace htcgrid::info {
namespace {

const char* content_type_of(std::string_view name) {
    if (name.ends_with(".js")) return "text/javascript; charset=utf-8";
    if (name.ends_with(".css")) return "text/css; charset=utf-8";
    return name.ends_with(".svg") ? "image/svg+xml" : "text/html; charset=utf-8";
}

}  // namespace

std::optional<PageFile> page_file(std::string_view path) {
    constexpr std::string_view folder = "/page/";
    if (path != "/" && !path.starts_with(folder)) return std::nullopt;
    const std::string_view name = path == "/" ? "index.html" : path.substr(folder.size());
    const auto contents = page_contents();
    const auto found = std::ranges::find(contents, name, &EmbeddedFile::name);
    if (found == contents.end()) return std::nullopt;
    return PageFile{found->content, content_type_of(name)};
}

}  // namespace htcgrid::info
