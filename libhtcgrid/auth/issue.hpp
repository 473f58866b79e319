// Making keys and certificates.
#pragma once

#include "libhtcgrid/auth/x509.hpp"

namespace htcgrid::auth {

/// An RSA key is slow to make, but all grid software accepts it.
[[nodiscard]] Key make_rsa_key();
[[nodiscard]] Key make_elliptic_key();

struct CertificateSpec {
    std::vector<std::pair<std::string, std::string>> name;  ///< The subject's fields, such as {"CN", "Ann"}.
    Timestamp expiry;
    bool is_authority = false;
    std::vector<std::string> hosts;  ///< The host names or IP addresses that it is valid for.
};

[[nodiscard]] Credential issue_self_signed(const CertificateSpec& spec, const Key& key);
[[nodiscard]] Credential issue_certificate(const CertificateSpec& spec, const Key& key,
                                           const Credential& authority);

/// Returns a PKCS#10 request in DER. It has no subject, since whoever signs a proxy chooses that.
[[nodiscard]] std::string certificate_request(const Key& key);

/// These two write such a request in PEM, and read the key from one. The second throws if the text is none.
[[nodiscard]] std::string certificate_request_pem(const Key& key);
[[nodiscard]] Key key_in_request(std::string_view pem);

/// Loads a self-signed credential that never expires from one private file, which it creates if necessary.
[[nodiscard]] Credential load_or_create_self_signed(const fs::path& file, const std::string& name,
                                                    Key (*make_key)());

/// Issues an RFC 3820 proxy for `key`, with the expiry of its issuer. It is limited if that is asked for, or
/// if its issuer is. `key` may be just a public key.
[[nodiscard]] Credential issue_proxy(const Credential& issuer, const Key& key,
                                     ProxyRights rights = ProxyRights::all);

}  // namespace htcgrid::auth
