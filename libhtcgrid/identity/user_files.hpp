// Where a grid user keeps a proxy and trusted CAs, by the conventions of Globus.
#pragma once

#include <optional>

#include "libhtcgrid/system/files.hpp"

namespace htcgrid::identity {

struct CredentialFiles {
    fs::path certificate;
    fs::path key;
};

/// $X509_USER_PROXY, or /tmp/x509up_uUID if it is the user's own, or $X509_USER_CERT with $X509_USER_KEY.
[[nodiscard]] std::optional<CredentialFiles> find_user_credential();

/// $X509_CERT_DIR, or ~/.globus/certificates, or /etc/grid-security/certificates.
[[nodiscard]] std::optional<fs::path> find_ca_directory();

}  // namespace htcgrid::identity
