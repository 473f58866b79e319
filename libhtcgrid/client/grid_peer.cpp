#include "libhtcgrid/client/grid_peer.hpp"

#include <openssl/ssl.h>

#include "libhtcgrid/auth/trust.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::api {
namespace {

int check_peer(X509_STORE_CTX* presented, void* argument) {
    GridPeerCheck& check = *static_cast<GridPeerCheck*>(argument);
    auth::Chain chain;
    const STACK_OF(X509)* const certificates = X509_STORE_CTX_get0_untrusted(presented);
    chain.reserve(std::max(sk_X509_num(certificates), 0));
    for (int i = 0; i < sk_X509_num(certificates); ++i)
        chain.push_back(auth::add_reference(sk_X509_value(certificates, i)));
    try {
        const std::string subject = auth::verify_chain(chain, check.ca_directory, auth::Role::server).subject;
        if (!check.subject.empty() && subject != check.subject)
            refuse("the server's certificate is for {}, and not for {}", quote(subject),
                   quote(check.subject));
        return 1;
    } catch (const Error& error) {
        check.rejection_reason = error.what();
        X509_STORE_CTX_set_error(presented, X509_V_ERR_APPLICATION_VERIFICATION);
        return 0;
    }
}

CURLcode prepare_context(CURL* /*handle*/, void* context, void* check) {
    auto* const tls = static_cast<SSL_CTX*>(context);
    SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, nullptr);
    SSL_CTX_set_cert_verify_callback(tls, check_peer, check);
    SSL_CTX_set_options(tls, SSL_OP_NO_RENEGOTIATION);  // The connection may outlive `check`.
    return CURLE_OK;
}

}  // namespace

void GridPeerCheck::install(const Curl& curl) {
    curl.set(CURLOPT_SSL_VERIFYPEER, 0L);
    curl.set(CURLOPT_SSL_VERIFYHOST, 0L);
    curl.set(CURLOPT_CAINFO, static_cast<const char*>(nullptr));
    curl.set(CURLOPT_SSL_SESSIONID_CACHE, 0L);
    curl.set(CURLOPT_SSL_CTX_FUNCTION, prepare_context);
    curl.set(CURLOPT_SSL_CTX_DATA, this);
    // A connection that was checked for one subject must not serve for another.
    if (subject.empty()) return;
    curl.set(CURLOPT_FRESH_CONNECT, 1L);
    curl.set(CURLOPT_FORBID_REUSE, 1L);
}

bool has_replied(const Curl& curl, CURLcode code) {
    const char* method = nullptr;
    curl.get_info(CURLINFO_EFFECTIVE_METHOD, &method);
    const bool expects_body = method == nullptr || std::string_view{method} == "GET";
    return code == CURLE_OK || (code == CURLE_RECV_ERROR && curl.status() >= 200 && !expects_body);
}

}  // namespace htcgrid::api
