// Certificates and keys, and their encodings.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <openssl/types.h>

#include <htcgrid/status.hpp>

#include "libhtcgrid/base/files.hpp"

namespace htcgrid::auth {

using Certificate = std::shared_ptr<X509>;
using Key = std::shared_ptr<EVP_PKEY>;

/// The holder's own certificate comes first, and then those of its issuers.
using Chain = std::vector<Certificate>;

struct Credential {
    Chain chain;
    Key key;
};

/// Increments the certificate's reference count, and returns an owner of that reference.
[[nodiscard]] Certificate add_reference(X509* certificate);

/// The unverified chain that the other end of a TLS connection has presented. A caller must link
/// OpenSSL::SSL.
[[nodiscard]] Chain peer_chain(const SSL* connection);

/// Reads every certificate in the text.
[[nodiscard]] Chain read_chain(std::string_view pem);

/// The certificate and key may be in one file, as in a proxy. Throws if they do not match, or if the key has
/// a passphrase.
[[nodiscard]] Credential load_credential(const fs::path& certificate_file, const fs::path& key_file);

[[nodiscard]] std::string to_pem(const Certificate& certificate);
[[nodiscard]] std::string to_pem(const Key& key);
/// Uses the order of a proxy file: the first certificate, the key, and then the other certificates.
[[nodiscard]] std::string to_pem(const Credential& credential);

/// Reads the first private key in the text, or returns null.
[[nodiscard]] Key read_key(std::string_view pem);
[[nodiscard]] std::string to_pem(const Chain& chain);

/// A PKI path is a DER sequence of certificates, with the holder's last.
[[nodiscard]] std::string to_pki_path(const Chain& chain);
[[nodiscard]] Chain from_pki_path(std::string_view der);

/// Parses concatenated DER certificates. The result is empty if the bytes hold anything else.
[[nodiscard]] Chain from_der(std::string_view der);
/// The size of the DER sequence that the bytes start with, or nothing while its header is incomplete.
[[nodiscard]] std::optional<std::size_t> der_size(std::string_view bytes);

/// Returns a name such as "/O=Grid/CN=Ann". Throws if one field of the name could be mistaken for two.
[[nodiscard]] std::string subject_of(const Certificate& certificate);

/// Normalizes a name for comparison as Globus does, ignoring letter case and the synonyms of a field.
[[nodiscard]] std::string comparable_name(std::string_view name);

/// Decodes a name from one of Globus's files, where a backslash escapes the next character and \xC3 is a
/// byte.
[[nodiscard]] std::string unescape_name(std::string_view name);

/// The earliest expiry of any certificate in the chain.
[[nodiscard]] Timestamp expiry_of(const Chain& chain);

/// Returns when a revocation list in PEM must be replaced. One that cannot be read has expired in 1970.
[[nodiscard]] Timestamp expiry_of_revocation_list(const fs::path& file);

[[nodiscard]] Key public_key_of(const Certificate& certificate);
[[nodiscard]] bool is_for_key(const Certificate& certificate, const Key& key);
[[nodiscard]] bool is_for_host(const Certificate& certificate, const std::string& host);

[[nodiscard]] bool has_voms_attributes(const Certificate& certificate);

/// What an RFC 3820 proxy inherits of its issuer's rights.
enum class ProxyRights { all, limited, other };

inline constexpr const char* limited_proxy_language = "1.3.6.1.4.1.3536.1.1.1.9";

/// Returns nothing if the certificate is not a proxy.
[[nodiscard]] std::optional<ProxyRights> proxy_rights(const Certificate& certificate);

}  // namespace htcgrid::auth
