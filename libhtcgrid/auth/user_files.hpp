// Where a grid user keeps a proxy, a token and trusted CAs, by the conventions of Globus and the WLCG.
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

/// Returns the file of a grid token in $XDG_RUNTIME_DIR, or else in /tmp, if the user owns one.
[[nodiscard]] std::optional<fs::path> find_usual_token_file();

/// Tries $X509_CERT_DIR, then ~/.globus/certificates, then /etc/grid-security/certificates.
[[nodiscard]] std::optional<fs::path> find_ca_directory();

}  // namespace htcgrid::auth
