#include "libhtcgrid/auth/trust.hpp"

#include <algorithm>

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "libhtcgrid/auth/signing_policy.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::auth {
namespace {

/// A result is reused only this long, since a revocation list can expire with no change to any file.
constexpr std::chrono::minutes max_result_age{1};

void free_stack(STACK_OF(X509) * stack) {
    sk_X509_free(stack);
}

std::string hash_of(const X509_NAME* name) {
    return fmt::format("{:08x}", X509_NAME_hash_ex(name, nullptr, nullptr, nullptr));
}

fs::path issuers_file(const fs::path& directory, const X509* certificate, std::string_view extension) {
    return directory / fmt::format("{}.{}", hash_of(X509_get_issuer_name(certificate)), extension);
}

/// A CA need not have a revocation list, but one that is there must be readable.
int ignore_missing_crl(int is_good, X509_STORE_CTX* context) {
    if (is_good == 1 || X509_STORE_CTX_get_error(context) != X509_V_ERR_UNABLE_TO_GET_CRL) return is_good;
    const auto& directory = *static_cast<const fs::path*>(X509_STORE_CTX_get_ex_data(context, 0));
    const fs::path list = issuers_file(directory, X509_STORE_CTX_get_current_cert(context), "r0");
    std::error_code ignored;
    return fs::exists(fs::symlink_status(list, ignored)) ? 0 : 1;
}

std::string describe_verify_error(int error, bool is_proxy) {
    switch (error) {
        case X509_V_ERR_CERT_HAS_EXPIRED:
            return is_proxy ? "has expired: make a new one with grid-proxy-init" : "has expired";
        case X509_V_ERR_CERT_NOT_YET_VALID: return "is not valid yet: check the clocks";
        case X509_V_ERR_CERT_REVOKED: return "has been revoked";
        case X509_V_ERR_CRL_HAS_EXPIRED: return "cannot be checked: its CA's revocation list has expired";
        case X509_V_ERR_UNABLE_TO_GET_CRL: return "cannot be checked: its CA's revocation list is unreadable";
        case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
        case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
        case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
        case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
            return is_proxy ? "is untrusted: it came without the certificate that signed it"
                            : "is untrusted: it is not from a CA in the CA directory";
        case X509_V_ERR_INVALID_CA:
            return "is no CA, and what it signed is no RFC 3820 proxy: use grid-proxy-init -rfc";
        default: return fmt::format("is not valid: {}", X509_verify_cert_error_string(error));
    }
}

/// Returns the chain, completed up to its root.
Chain verify_signatures(const Chain& chain, fs::path directory, Role role) {
    const Owned<X509_STORE, X509_STORE_free> store{X509_STORE_new()};
    const Owned<X509_STORE_CTX, X509_STORE_CTX_free> owned{X509_STORE_CTX_new()};
    const Owned<STACK_OF(X509), free_stack> offered{sk_X509_new_null()};
    for (const Certificate& certificate : chain) sk_X509_push(offered.get(), certificate.get());
    // OpenSSL takes a colon in the path for the end of it.
    const DirectoryHandle handle{directory};
    X509_STORE_CTX* const context = owned.get();
    if (X509_STORE_load_path(store.get(), handle.short_path().c_str()) != 1 ||
        X509_STORE_CTX_init(context, store.get(), chain.front().get(), offered.get()) != 1) {
        fail(ErrorKind::internal, "OpenSSL could not use the CA directory {}", quote(directory.native()));
    }
    if (role == Role::client) X509_STORE_CTX_set_default(context, "ssl_client");
    X509_STORE_CTX_set_flags(
        context, X509_V_FLAG_ALLOW_PROXY_CERTS | X509_V_FLAG_CRL_CHECK | X509_V_FLAG_CRL_CHECK_ALL);
    X509_STORE_CTX_set_depth(context, limits::chain_certificates);
    X509_VERIFY_PARAM_set_auth_level(X509_STORE_CTX_get0_param(context), 2);
    X509_STORE_CTX_set_ex_data(context, 0, &directory);
    X509_STORE_CTX_set_verify_cb(context, ignore_missing_crl);
    const bool is_good = X509_verify_cert(context) == 1;
    ERR_clear_error();
    if (!is_good) {
        X509* const current = X509_STORE_CTX_get_current_cert(context);
        const Certificate culprit = current == nullptr ? chain.front() : add_reference(current);
        const bool is_proxy = proxy_rights(culprit).has_value();
        fail(ErrorKind::forbidden, "the {} {} {}", is_proxy ? "proxy" : "certificate",
             quote(subject_of(culprit)), describe_verify_error(X509_STORE_CTX_get_error(context), is_proxy));
    }
    Chain completed;
    const STACK_OF(X509)* const links = X509_STORE_CTX_get0_chain(context);
    completed.reserve(sk_X509_num(links));
    for (int i = 0; i < sk_X509_num(links); ++i) completed.push_back(add_reference(sk_X509_value(links, i)));
    return completed;
}

void check_policy(const Certificate& certificate, const Certificate& issuer, const fs::path& directory) {
    const fs::path file = issuers_file(directory, certificate.get(), "signing_policy");
    const auto policy = try_read_file(file);
    if (!policy) {
        fail(ErrorKind::forbidden, "the CA {} is untrusted: the CA directory has no {}",
             quote(subject_of(issuer)), file.filename().native());
    }
    if (!policy_allows(*policy, subject_of(issuer), subject_of(certificate))) {
        fail(ErrorKind::forbidden, "the signing policy of the CA {} does not cover {}",
             quote(subject_of(issuer)), quote(subject_of(certificate)));
    }
}

void record_file_stamps(VerifiedChain& verified, const Chain& chain, const fs::path& directory) {
    for (const Certificate& link : chain) {
        if (proxy_rights(link)) continue;
        for (const char* const extension : {"0", "r0", "signing_policy"}) {
            const fs::path file = issuers_file(directory, link.get(), extension);
            if (std::ranges::count(verified.file_stamps, file, &std::pair<fs::path, std::string>::first) == 0)
                verified.file_stamps.emplace_back(file, file_stamp(file));
        }
    }
}

}  // namespace

bool VerifiedChain::is_current() const {
    return time_now() < valid_until &&
           std::ranges::all_of(
               file_stamps, [](const auto& file) { return file_stamp(file.first) == file.second; });
}

VerifiedChain verify_chain(const Chain& chain, const fs::path& ca_directory, Role role) {
    if (chain.empty() || std::ssize(chain) > limits::chain_certificates)
        fail(ErrorKind::forbidden, "a chain must have 1 to {} certificates", limits::chain_certificates);
    VerifiedChain verified;
    // Stamp the files first, or a change during the check would be missed.
    record_file_stamps(verified, chain, ca_directory);
    const Chain completed = verify_signatures(chain, ca_directory, role);
    record_file_stamps(verified, completed, ca_directory);
    verified.valid_until = std::min<Timestamp>(expiry_of(completed), time_now() + max_result_age);
    for (std::size_t i = 0; i + 1 < completed.size(); ++i) {
        const auto rights = proxy_rights(completed[i]);
        if (rights == ProxyRights::other) {
            fail(ErrorKind::forbidden, "the proxy {} is independent or restricted",
                 quote(subject_of(completed[i])), Remedy{"make a plain one"});
        }
        if (rights == ProxyRights::limited) verified.is_limited = true;
        if (rights) continue;
        check_policy(completed[i], completed[i + 1], ca_directory);
        if (verified.subject.empty()) verified.subject = subject_of(completed[i]);
    }
    if (verified.subject.empty())
        fail(ErrorKind::forbidden, "the chain holds no user's or host's certificate");
    return verified;
}

std::string hashed_name(const Certificate& authority) {
    return hash_of(X509_get_subject_name(authority.get()));
}

}  // namespace htcgrid::auth
