// The scripts that run inside allocations, and the recipes of private clusters.
#pragma once

#include <algorithm>

#include "libhtcgrid/model/embedded_file.hpp"

namespace htcgrid::workflow {

/// The build writes this one.
[[nodiscard]] std::span<const EmbeddedFile> built_in_files();

/// Empty if there is none of that name.
[[nodiscard]] inline std::string_view built_in(std::string_view name) {
    const auto files = built_in_files();
    const auto found = std::ranges::find(files, name, &EmbeddedFile::name);
    return found == files.end() ? "" : found->content;
}

}  // namespace htcgrid::workflow
