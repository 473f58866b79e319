// Making keys and certificates.
#pragma once

#include "libhtcgrid/identity/x509.hpp"

namespace htcgrid::identity {

/// Slow to make, and what all grid software takes.
[[nodiscard]] Key make_rsa_key();
[[nodiscard]] Key make_elliptic_key();

struct CertificateOrder {
    std::vector<std::pair<std::string, std::string>> name;  ///< Such as {"CN", "Ann"}.
    Timestamp expiry;
    bool is_authority = false;
    std::vector<std::string> hosts;  ///< Names or addresses.
};

[[nodiscard]] Credential issue_self_signed(const CertificateOrder& order, const Key& key);
[[nodiscard]] Credential issue_certificate(const CertificateOrder& order, const Key& key,
                                           const Credential& authority);

/// PKCS#10 in DER, with no subject: whoever signs a proxy chooses that.
[[nodiscard]] std::string certificate_request(const Key& key);

/// A self-signed credential that never expires, kept in one private file.
[[nodiscard]] Credential load_or_create_own(const fs::path& file, const std::string& name, Key (*make_key)());

/// An RFC 3820 proxy for `key`, with the rights of its issuer and as long a life. `key` may be just a
/// public one.
[[nodiscard]] Credential issue_proxy(const Credential& issuer, const Key& key);

}  // namespace htcgrid::identity
