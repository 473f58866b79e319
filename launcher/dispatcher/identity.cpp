#include "launcher/dispatcher/identity.hpp"

#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/system/crypto.hpp"
#include "libhtcgrid/system/files.hpp"

namespace htcgrid::dispatcher {
namespace {

void require(bool succeeded) {
    if (!succeeded) fail(ErrorKind::internal, "OpenSSL could not make the dispatcher's certificate");
}

/// The key, then the certificate.
std::string generate_pem() {
    const Owned<EVP_PKEY, EVP_PKEY_free> key{EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256")};
    const Owned<X509, X509_free> certificate{X509_new()};
    const Owned<BIO, BIO_free> pem{BIO_new(BIO_s_mem())};
    require(key && certificate && pem);
    X509* const x509 = certificate.get();
    X509_NAME* const name = X509_get_subject_name(x509);
    const auto* const common_name = reinterpret_cast<const unsigned char*>("htcgrid dispatcher");
    require(X509_set_version(x509, X509_VERSION_3) == 1 &&
            ASN1_INTEGER_set(X509_get_serialNumber(x509), 1) == 1 &&
            X509_gmtime_adj(X509_getm_notBefore(x509), 0) != nullptr &&
            ASN1_TIME_set_string_X509(X509_getm_notAfter(x509), "99991231235959Z") == 1 &&
            X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, common_name, -1, -1, 0) == 1 &&
            X509_set_issuer_name(x509, name) == 1 && X509_set_pubkey(x509, key.get()) == 1 &&
            X509_sign(x509, key.get(), EVP_sha256()) > 0 &&
            PEM_write_bio_PrivateKey(pem.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) == 1 &&
            PEM_write_bio_X509(pem.get(), x509) == 1);
    std::string text(BIO_ctrl_pending(pem.get()), '\0');
    require(BIO_read(pem.get(), text.data(), static_cast<int>(text.size())) > 0);
    return text;
}

}  // namespace

net::TlsIdentity load_or_create_identity(const fs::path& file) {
    if (!fs::exists(file)) replace_file(file, generate_pem());
    const std::string pem = read_piece(file, 0, 65536);
    const std::size_t split = pem.find("-----BEGIN CERTIFICATE-----");
    if (split == std::string::npos) refuse("{} holds no certificate: delete it", quote(file.native()));
    return {.certificate = pem.substr(split), .key = pem.substr(0, split)};
}

}  // namespace htcgrid::dispatcher
