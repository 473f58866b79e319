// The scripts that run inside allocations, and the recipes of private clusters.
#pragma once

#include <algorithm>

#include "libhtcgrid/base/embedded_file.hpp"

namespace htcgrid::workflow {

/// The build generates the definition of this function.
[[nodiscard]] std::span<const EmbeddedFile> built_in_files();

/// Returns the content of the built-in file with that name, or an empty string if there is none.
[[nodiscard]] inline std::string_view built_in(std::string_view name) {
    const auto files = built_in_files();
    const auto found = std::ranges::find(files, name, &EmbeddedFile::name);
    return found == files.end() ? "" : found->content;
}

}  // namespace htcgrid::workflow
