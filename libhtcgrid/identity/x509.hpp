// Certificates and keys, and the forms that they travel in.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <openssl/types.h>

#include <htcgrid/status.hpp>

#include "libhtcgrid/system/files.hpp"

namespace htcgrid::identity {

using Certificate = std::shared_ptr<X509>;
using Key = std::shared_ptr<EVP_PKEY>;

/// The holder's own certificate first, and then its issuers'.
using Chain = std::vector<Certificate>;

struct Credential {
    Chain chain;
    Key key;
};

/// Takes one more reference to it.
[[nodiscard]] Certificate share(X509* certificate);

/// What the other end of a TLS connection has shown, unchecked. Its user links OpenSSL::SSL.
[[nodiscard]] Chain peer_chain(const SSL* connection);

/// Every certificate in the text.
[[nodiscard]] Chain read_chain(std::string_view pem);

/// The two may be one file, as a proxy is. Throws if they do not belong together, or the key has a
/// passphrase.
[[nodiscard]] Credential load_credential(const fs::path& certificate_file, const fs::path& key_file);

[[nodiscard]] std::string to_pem(const Certificate& certificate);
[[nodiscard]] std::string to_pem(const Key& key);
/// As a proxy file has it: the first certificate, the key, the other certificates.
[[nodiscard]] std::string to_pem(const Credential& credential);

/// A DER sequence of certificates, which has the holder's last.
[[nodiscard]] std::string to_pki_path(const Chain& chain);
[[nodiscard]] Chain from_pki_path(std::string_view der);

/// Certificates in DER, one after the other. Empty unless that is all that there is.
[[nodiscard]] Chain from_der(std::string_view der);
/// Of the DER sequence that the bytes start with, once its header is there.
[[nodiscard]] std::optional<std::size_t> der_size(std::string_view bytes);

/// "/O=Grid/CN=Ann". Throws if a part of the name could pass for two.
[[nodiscard]] std::string subject_of(const Certificate& certificate);

/// For comparing names as Globus does: without regard to letter case, or to the synonyms of a field.
[[nodiscard]] std::string comparable_name(std::string_view name);

/// A name as Globus's files have it, where a backslash guards the next character and \xC3 is a byte.
[[nodiscard]] std::string unescape_name(std::string_view name);

/// When the first of them expires.
[[nodiscard]] Timestamp expiry_of(const Chain& chain);

[[nodiscard]] Key public_key_of(const Certificate& certificate);
[[nodiscard]] bool is_for_key(const Certificate& certificate, const Key& key);
[[nodiscard]] bool is_for_host(const Certificate& certificate, const std::string& host);

/// What an RFC 3820 proxy inherits of its issuer's rights.
enum class ProxyRights { all, limited, other };

inline constexpr const char* limited_proxy_language = "1.3.6.1.4.1.3536.1.1.1.9";

/// Nothing if it is no proxy.
[[nodiscard]] std::optional<ProxyRights> proxy_rights(const Certificate& certificate);

}  // namespace htcgrid::identity
