#include "libhtcgrid/auth/x509.hpp"

#include <algorithm>
#include <array>
#include <span>

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::auth {
namespace {

using Bio = Owned<BIO, BIO_free>;

Bio reader_of(std::string_view text) {
    return Bio{BIO_new_mem_buf(text.data(), static_cast<int>(text.size()))};
}

std::string written_by(const auto& write) {
    const Bio memory{BIO_new(BIO_s_mem())};
    if (!memory || write(memory.get()) != 1)
        fail(ErrorKind::internal, "OpenSSL could not encode a credential");
    std::string text(BIO_ctrl_pending(memory.get()), '\0');
    BIO_read(memory.get(), text.data(), static_cast<int>(text.size()));
    return text;
}

int no_passphrase(char*, int, int, void*) {
    return -1;
}

std::string name_of_object(const ASN1_OBJECT* object) {
    if (const int known = OBJ_obj2nid(object); known != NID_undef) return OBJ_nid2sn(known);
    std::array<char, 128> digits{};
    OBJ_obj2txt(digits.data(), static_cast<int>(digits.size()), object, 1);
    return digits.data();
}

std::string text_of(const ASN1_STRING* value) {
    unsigned char* bytes = nullptr;
    const int size = ASN1_STRING_to_UTF8(&bytes, value);
    if (size < 0) fail(ErrorKind::forbidden, "a certificate's name is not text");
    std::string text{bytes, bytes + size};
    OPENSSL_free(bytes);
    return text;
}

}  // namespace

Certificate add_reference(X509* certificate) {
    X509_up_ref(certificate);
    return {certificate, X509_free};
}

Chain read_chain(std::string_view pem) {
    Chain chain;
    const Bio reader = reader_of(pem);
    while (X509* const next = PEM_read_bio_X509(reader.get(), nullptr, no_passphrase, nullptr))
        chain.emplace_back(next, X509_free);
    ERR_clear_error();
    return chain;
}

Key read_key(std::string_view pem) {
    Key key{PEM_read_bio_PrivateKey(reader_of(pem).get(), nullptr, no_passphrase, nullptr), EVP_PKEY_free};
    ERR_clear_error();
    return key;
}

Credential load_credential(const fs::path& certificate_file, const fs::path& key_file) {
    const std::string key_text = read_file(key_file, mebibyte);
    Credential credential{.chain = read_chain(read_file(certificate_file, mebibyte)),
                          .key = read_key(key_text)};
    if (credential.chain.empty()) refuse("{} holds no certificate in PEM", quote(certificate_file.native()));
    if (!credential.key) refuse("{} holds no key in PEM without a passphrase", quote(key_file.native()));
    if (!is_for_key(credential.chain.front(), credential.key)) {
        refuse("the key in {} is not that of the certificate in {}", quote(key_file.native()),
               quote(certificate_file.native()));
    }
    return credential;
}

std::string to_pem(const Certificate& certificate) {
    return written_by([&](BIO* out) { return PEM_write_bio_X509(out, certificate.get()); });
}

std::string to_pem(const Key& key) {
    return written_by([&](BIO* out) {
        // Old grid software reads only the traditional form, and Globus reads that only of an RSA key.
        const auto write = EVP_PKEY_is_a(key.get(), "RSA") == 1 ? PEM_write_bio_PrivateKey_traditional
                                                                : PEM_write_bio_PrivateKey;
        return write(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
    });
}

std::string to_pem(const Chain& chain) {
    std::string pem;
    for (const Certificate& certificate : chain) pem += to_pem(certificate);
    return pem;
}

std::string to_pem(const Credential& credential) {
    std::string pem = to_pem(credential.chain.front()) + to_pem(credential.key);
    for (const Certificate& issuer : std::span{credential.chain}.subspan(1)) pem += to_pem(issuer);
    return pem;
}

std::string to_pki_path(const Chain& chain) {
    std::string content;
    for (const Certificate& certificate : chain)
        content.insert(0, written_by([&](BIO* out) { return i2d_X509_bio(out, certificate.get()); }));
    std::array<unsigned char, 8> header{};
    unsigned char* end = header.data();
    ASN1_put_object(&end, 1, static_cast<int>(content.size()), V_ASN1_SEQUENCE, V_ASN1_UNIVERSAL);
    return std::string{header.data(), end} + content;
}

Chain from_der(std::string_view der) {
    Chain chain;
    const unsigned char* next = octets(der);
    for (const unsigned char* const end = next + der.size(); next < end;) {
        chain.emplace_back(d2i_X509(nullptr, &next, end - next), X509_free);
        ERR_clear_error();
        if (!chain.back() || std::ssize(chain) > limits::chain_certificates) return {};
    }
    return chain;
}

std::optional<std::size_t> der_size(std::string_view bytes) {
    constexpr std::size_t longest_header = 6;
    if (bytes.size() < longest_header) return std::nullopt;
    const unsigned char* content = octets(bytes);
    long size = 0;
    int tag = 0;
    int kind = 0;
    // OpenSSL reports a length that goes past the bytes as an error, but still returns the length.
    ASN1_get_object(&content, &size, &tag, &kind, std::ssize(bytes));
    ERR_clear_error();
    return content - octets(bytes) + size;
}

Chain from_pki_path(std::string_view der) {
    const unsigned char* next = octets(der);
    long size = 0;
    int tag = 0;
    int kind = 0;
    const bool is_sequence =
        ASN1_get_object(&next, &size, &tag, &kind, std::ssize(der)) == V_ASN1_CONSTRUCTED &&
        tag == V_ASN1_SEQUENCE;
    ERR_clear_error();
    Chain chain = is_sequence ? from_der(der.substr(next - octets(der), size)) : Chain{};
    if (chain.empty()) refuse("the token is not a path of 1 to {} certificates", limits::chain_certificates);
    std::ranges::reverse(chain);
    return chain;
}

std::string subject_of(const Certificate& certificate) {
    const X509_NAME* const name = X509_get_subject_name(certificate.get());
    std::string text;
    for (int i = 0; i < X509_NAME_entry_count(name); ++i) {
        const X509_NAME_ENTRY* const entry = X509_NAME_get_entry(name, i);
        const std::string value = text_of(X509_NAME_ENTRY_get_data(entry));
        if (value.find('=', value.find('/')) != std::string::npos || printable(value) != value)
            fail(ErrorKind::forbidden, "{} in a certificate's name could pass for something else",
                 quote(value));
        text += fmt::format("/{}={}", name_of_object(X509_NAME_ENTRY_get_object(entry)), value);
    }
    return text;
}

std::string comparable_name(std::string_view name) {
    std::string text = lower_case(name);
    for (const char* const synonym : {"/e=", "/email="}) text = replace_all(text, synonym, "/emailaddress=");
    return replace_all(text, "/userid=", "/uid=");
}

std::string unescape_name(std::string_view name) {
    std::string bytes;
    for (std::size_t at = 0; at < name.size(); ++at) {
        const bool is_escaped = name[at] == '\\' && at + 1 < name.size();
        if (is_escaped) ++at;
        const auto byte = is_escaped && name[at] == 'x' ? hex_byte(name.substr(at + 1)) : std::nullopt;
        bytes += byte.value_or(name[at]);
        if (byte) at += 2;
    }
    return bytes;
}

Timestamp expiry_of_revocation_list(const fs::path& file) {
    const Owned<BIO, BIO_free> input{BIO_new_file(file.c_str(), "r")};
    if (!input) return {};
    const Owned<X509_CRL, X509_CRL_free> list{PEM_read_bio_X509_CRL(input.get(), nullptr, nullptr, nullptr)};
    if (!list) return {};
    const ASN1_TIME* const next = X509_CRL_get0_nextUpdate(list.get());
    if (next == nullptr) return Timestamp::max();
    std::tm end{};
    ASN1_TIME_to_tm(next, &end);
    return Timestamp{std::chrono::seconds{::timegm(&end)}};
}

Timestamp expiry_of(const Chain& chain) {
    auto earliest = Timestamp::max();
    for (const Certificate& certificate : chain) {
        std::tm end{};
        ASN1_TIME_to_tm(X509_get0_notAfter(certificate.get()), &end);
        earliest = std::min(earliest, Timestamp{std::chrono::seconds{::timegm(&end)}});
    }
    return earliest;
}

Key public_key_of(const Certificate& certificate) {
    Key key{X509_get_pubkey(certificate.get()), EVP_PKEY_free};
    if (!key) refuse("a certificate has no usable key");
    return key;
}

bool is_for_key(const Certificate& certificate, const Key& key) {
    const bool matches = X509_check_private_key(certificate.get(), key.get()) == 1;
    ERR_clear_error();
    return matches;
}

bool is_for_host(const Certificate& certificate, const std::string& host) {
    return X509_check_host(certificate.get(), host.data(), host.size(), 0, nullptr) == 1 ||
           X509_check_ip_asc(certificate.get(), host.c_str(), 0) == 1;
}

bool has_voms_attributes(const Certificate& certificate) {
    const Owned<ASN1_OBJECT, ASN1_OBJECT_free> extension{OBJ_txt2obj("1.3.6.1.4.1.8005.100.100.5", 1)};
    return X509_get_ext_by_OBJ(certificate.get(), extension.get(), -1) >= 0;
}

std::optional<ProxyRights> proxy_rights(const Certificate& certificate) {
    if ((X509_get_extension_flags(certificate.get()) & EXFLAG_PROXY) == 0) return std::nullopt;
    const Owned<PROXY_CERT_INFO_EXTENSION, PROXY_CERT_INFO_EXTENSION_free> extension{
        static_cast<PROXY_CERT_INFO_EXTENSION*>(
            X509_get_ext_d2i(certificate.get(), NID_proxyCertInfo, nullptr, nullptr))};
    const std::string language = extension ? name_of_object(extension->proxyPolicy->policyLanguage) : "";
    if (language == SN_id_ppl_inheritAll) return ProxyRights::all;
    return language == limited_proxy_language ? ProxyRights::limited : ProxyRights::other;
}

}  // namespace htcgrid::auth
