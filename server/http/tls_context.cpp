#include "server/http/tls_context.hpp"

#include <openssl/ssl.h>

#include "libhtcgrid/base/fail.hpp"

namespace htcgrid::server {

std::shared_ptr<SSL_CTX> grid_tls_context(const auth::Credential& own) {
    std::shared_ptr<SSL_CTX> context{SSL_CTX_new(TLS_server_method()), SSL_CTX_free};
    if (!context) fail(ErrorKind::internal, "OpenSSL could not be started");
    SSL_CTX* const tls = context.get();
    SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
    // A resumed session comes without the client's chain.
    SSL_CTX_set_options(tls, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_session_cache_mode(tls, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(tls, 0);
    SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, nullptr);
    SSL_CTX_set_cert_verify_callback(tls, [](X509_STORE_CTX*, void*) { return 1; }, nullptr);
    if (SSL_CTX_use_certificate(tls, own.chain.front().get()) != 1 ||
        SSL_CTX_use_PrivateKey(tls, own.key.get()) != 1)
        refuse("OpenSSL does not take the host certificate: its key or its signature is too weak");
    for (std::size_t i = 1; i < own.chain.size(); ++i) SSL_CTX_add1_chain_cert(tls, own.chain[i].get());
    return context;
}

}  // namespace htcgrid::server
