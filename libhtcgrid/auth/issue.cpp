#include "libhtcgrid/auth/issue.hpp"

#include <algorithm>

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/network.hpp"

namespace htcgrid::auth {
namespace {

constexpr const char* holder_key_usage = "critical,digitalSignature,keyEncipherment";

void require(bool succeeded) {
    if (!succeeded) fail(ErrorKind::internal, "OpenSSL could not make a certificate");
}

Key owned_key(EVP_PKEY* key) {
    require(key != nullptr);
    return {key, EVP_PKEY_free};
}

Owned<X509_REQ, X509_REQ_free> request_for(const Key& key) {
    Owned<X509_REQ, X509_REQ_free> request{X509_REQ_new()};
    require(request && X509_REQ_set_pubkey(request.get(), key.get()) == 1 &&
            X509_REQ_sign(request.get(), key.get(), EVP_sha256()) > 0);
    return request;
}

class CertificateBuilder {
public:
    CertificateBuilder(const Key& key, Timestamp expiry) {
        constexpr long clock_skew_seconds = 300;
        const auto end = std::chrono::floor<std::chrono::seconds>(expiry).time_since_epoch().count();
        require(certificate_ && X509_set_version(get(), X509_VERSION_3) == 1 &&
                ASN1_INTEGER_set_uint64(X509_get_serialNumber(get()), serial_) == 1 &&
                X509_gmtime_adj(X509_getm_notBefore(get()), -clock_skew_seconds) != nullptr &&
                ASN1_TIME_set(X509_getm_notAfter(get()), end) != nullptr &&
                X509_set_pubkey(get(), key.get()) == 1);
    }

    [[nodiscard]] X509* get() const { return certificate_.get(); }
    [[nodiscard]] std::uint64_t serial() const { return serial_; }

    void add_to_name(const std::string& field, const std::string& value) const {
        require(X509_NAME_add_entry_by_txt(X509_get_subject_name(get()), field.c_str(), MBSTRING_UTF8,
                                           octets(value), -1, -1, 0) == 1);
    }

    void add_extension(int kind, const std::string& value) const {
        const Owned<CONF, NCONF_free> no_sections{NCONF_new(nullptr)};
        X509V3_CTX context{};
        X509V3_set_nconf(&context, no_sections.get());
        const Owned<X509_EXTENSION, X509_EXTENSION_free> extension{
            X509V3_EXT_nconf_nid(no_sections.get(), &context, kind, value.c_str())};
        require(extension && X509_add_ext(get(), extension.get(), -1) == 1);
    }

    void apply_spec(const CertificateSpec& spec) const {
        for (const auto& [field, value] : spec.name) add_to_name(field, value);
        add_extension(NID_basic_constraints, spec.is_authority ? "critical,CA:TRUE" : "critical,CA:FALSE");
        add_extension(NID_key_usage, spec.is_authority ? "critical,keyCertSign,cRLSign" : holder_key_usage);
        std::string hosts;
        for (const std::string& host : spec.hosts)
            hosts += fmt::format("{}{}:{}", hosts.empty() ? "" : ",", parse_ip(host) ? "IP" : "DNS", host);
        if (!hosts.empty()) add_extension(NID_subject_alt_name, hosts);
    }

    [[nodiscard]] Certificate sign(const X509* issuer, const Key& key) const {
        require(X509_set_issuer_name(get(), X509_get_subject_name(issuer)) == 1 &&
                X509_sign(get(), key.get(), EVP_sha256()) > 0);
        return certificate_;
    }

private:
    Certificate certificate_{X509_new(), X509_free};
    std::uint64_t serial_ = std::stoull(random_token().substr(0, 15), nullptr, 16) + 1;
};

}  // namespace

Key make_rsa_key() {
    return owned_key(EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", std::size_t{2048}));
}

Key make_elliptic_key() {
    return owned_key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
}

Credential issue_self_signed(const CertificateSpec& spec, const Key& key) {
    const CertificateBuilder builder{key, spec.expiry};
    builder.apply_spec(spec);
    return {{builder.sign(builder.get(), key)}, key};
}

Credential issue_certificate(const CertificateSpec& spec, const Key& key, const Credential& authority) {
    const CertificateBuilder builder{key, spec.expiry};
    builder.apply_spec(spec);
    return {{builder.sign(authority.chain.front().get(), authority.key)}, key};
}

std::string certificate_request_pem(const Key& key) {
    const Owned<BIO, BIO_free> text{BIO_new(BIO_s_mem())};
    require(text && PEM_write_bio_X509_REQ(text.get(), request_for(key).get()) == 1);
    std::string pem(BIO_ctrl_pending(text.get()), '\0');
    require(BIO_read(text.get(), pem.data(), static_cast<int>(pem.size())) > 0);
    return pem;
}

Key key_in_request(std::string_view pem) {
    const Owned<BIO, BIO_free> text{BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size()))};
    const Owned<X509_REQ, X509_REQ_free> request{
        PEM_read_bio_X509_REQ(text.get(), nullptr, nullptr, nullptr)};
    if (!request) refuse("the gateway has sent no certificate request");
    return owned_key(X509_REQ_get_pubkey(request.get()));
}

std::string certificate_request(const Key& key) {
    const auto request = request_for(key);
    std::string der(std::max(i2d_X509_REQ(request.get(), nullptr), 0), '\0');
    auto* end = reinterpret_cast<unsigned char*>(der.data());
    require(i2d_X509_REQ(request.get(), &end) > 0);
    return der;
}

Credential load_or_create_self_signed(const fs::path& file, const std::string& name, Key (*make_key)()) {
    constexpr std::chrono::sys_days never{std::chrono::year{9999} / 12 / 31};
    if (!fs::exists(file)) replace_file(file, to_pem(issue_self_signed({{{"CN", name}}, never}, make_key())));
    return load_credential(file, file);
}

Credential issue_proxy(const Credential& issuer, const Key& key, ProxyRights rights) {
    const X509* const signer = issuer.chain.front().get();
    const bool is_limited =
        rights == ProxyRights::limited || std::ranges::any_of(issuer.chain, [](const Certificate& link) {
            return proxy_rights(link) == ProxyRights::limited;
        });
    const CertificateBuilder builder{key, expiry_of(issuer.chain)};
    require(X509_set_subject_name(builder.get(), X509_get_subject_name(signer)) == 1);
    builder.add_to_name("CN", std::to_string(builder.serial()));
    builder.add_extension(NID_key_usage, holder_key_usage);
    builder.add_extension(
        NID_proxyCertInfo,
        fmt::format("critical,language:{}", is_limited ? limited_proxy_language : SN_id_ppl_inheritAll));
    Credential proxy{issuer.chain, key};
    proxy.chain.insert(proxy.chain.begin(), builder.sign(signer, issuer.key));
    return proxy;
}

}  // namespace htcgrid::auth
