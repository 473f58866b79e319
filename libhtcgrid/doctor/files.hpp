// The checks of programs and certificates, which a client and a service both make.
#pragma once

#include "libhtcgrid/auth/x509.hpp"
#include "libhtcgrid/doctor/finding.hpp"

namespace htcgrid::doctor {

/// Checks one of htcgrid's programs, in the place where this program would look for it.
[[nodiscard]] Finding check_program(std::string_view name, const std::string& package);

enum class CredentialOwner : bool { user, host };

[[nodiscard]] Findings check_credential(const auth::Chain& chain, const fs::path& key,
                                        CredentialOwner holder);
[[nodiscard]] Findings check_authorities(const fs::path& directory);

}  // namespace htcgrid::doctor
