#pragma once

#include <filesystem>

#include "launcher/wire/channel.hpp"

namespace htcgrid::dispatcher {

/// The key and self-signed certificate in that private file, which is made if it is missing.
[[nodiscard]] net::TlsIdentity load_or_create_identity(const std::filesystem::path& file);

}  // namespace htcgrid::dispatcher
