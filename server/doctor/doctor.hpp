// The checks that need a service's settings or credentials. They change nothing.
#pragma once

#include "libhtcgrid/base/home.hpp"
#include "libhtcgrid/doctor/finding.hpp"

namespace htcgrid::server {

[[nodiscard]] doctor::Findings examine_home(const Home& home);

/// Root first becomes the services' account, for good, so as to see what they would.
[[nodiscard]] doctor::Findings examine_site(const fs::path& settings_file);

// These two say how the gateway would map the proxy or the token in `content`, and check nothing else.
[[nodiscard]] doctor::Findings examine_credential_at_home(const std::string& content, const Home& home);
[[nodiscard]] doctor::Findings examine_credential_at_site(const std::string& content,
                                                          const fs::path& settings_file);

}  // namespace htcgrid::server
