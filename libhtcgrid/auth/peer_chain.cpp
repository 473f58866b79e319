// This is separate from x509.cpp, so that only programs that call it need libssl.
#include <openssl/ssl.h>

#include "libhtcgrid/auth/x509.hpp"

namespace htcgrid::auth {

Chain peer_chain(const SSL* connection) {
    X509* const holder = SSL_get0_peer_certificate(connection);
    if (holder == nullptr) return {};
    Chain chain{add_reference(holder)};
    // On a client this list includes the peer's own certificate, and on a server it does not.
    const STACK_OF(X509)* const presented = SSL_get_peer_cert_chain(connection);
    for (int i = 0; i < sk_X509_num(presented); ++i) {
        if (sk_X509_value(presented, i) != holder)
            chain.push_back(add_reference(sk_X509_value(presented, i)));
    }
    return chain;
}

}  // namespace htcgrid::auth
