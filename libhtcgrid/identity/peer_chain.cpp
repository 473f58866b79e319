// Apart from x509.cpp, so that only those who call it need libssl.
#include <openssl/ssl.h>

#include "libhtcgrid/identity/x509.hpp"

namespace htcgrid::identity {

Chain peer_chain(const SSL* connection) {
    X509* const holder = SSL_get0_peer_certificate(connection);
    if (holder == nullptr) return {};
    Chain chain{share(holder)};
    // A client finds the holder's certificate in this list again, and a server does not.
    const STACK_OF(X509)* const shown = SSL_get_peer_cert_chain(connection);
    for (int i = 0; i < sk_X509_num(shown); ++i) {
        if (sk_X509_value(shown, i) != holder) chain.push_back(share(sk_X509_value(shown, i)));
    }
    return chain;
}

}  // namespace htcgrid::identity
