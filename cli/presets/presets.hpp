// The settings of sites at some computing centres. Each is a TOML file with the keys of [site.NAME].
#pragma once

#include "libhtcgrid/base/embedded_file.hpp"

namespace htcgrid::cli {

/// The build generates the definition of this function.
[[nodiscard]] std::span<const EmbeddedFile> preset_files();

}  // namespace htcgrid::cli
