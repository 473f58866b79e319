// Where a grid user keeps a proxy and trusted CAs, by the conventions of Globus.
#pragma once

#include <optional>

#include "libhtcgrid/base/files.hpp"

namespace htcgrid::auth {

struct CredentialFiles {
    fs::path certificate;
    fs::path key;
};

/// Tries $X509_USER_PROXY, then /tmp/x509up_uUID if the user owns it, then $X509_USER_CERT with
/// $X509_USER_KEY.
[[nodiscard]] std::optional<CredentialFiles> find_user_credential();

/// Tries $X509_CERT_DIR, then ~/.globus/certificates, then /etc/grid-security/certificates.
[[nodiscard]] std::optional<fs::path> find_ca_directory();

}  // namespace htcgrid::auth
