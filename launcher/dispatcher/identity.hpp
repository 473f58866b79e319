#pragma once

#include <filesystem>

#include "launcher/wire/channel.hpp"

namespace htcgrid::dispatcher {

/// Reads the key and self-signed certificate from a private file, and creates the file if it is missing.
[[nodiscard]] net::TlsIdentity load_or_create_identity(const std::filesystem::path& file);

}  // namespace htcgrid::dispatcher
