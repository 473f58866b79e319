// The files of the status page: those in page/, and its two libraries.
#pragma once

#include <optional>

#include "libhtcgrid/base/embedded_file.hpp"

namespace htcgrid::info {

struct PageFile {
    std::string_view content;
    const char* content_type;
};

/// Returns the file for a request's path, which is "/" or "/page/NAME".
[[nodiscard]] std::optional<PageFile> page_file(std::string_view path);

/// The build generates this function.
[[nodiscard]] std::span<const EmbeddedFile> page_contents();

}  // namespace htcgrid::info
