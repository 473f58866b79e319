#pragma once

#include "libhtcgrid/auth/x509.hpp"

namespace htcgrid::server {

/// Any client certificate passes the handshake, and is judged afterwards: so a refusal can give its reason.
[[nodiscard]] std::shared_ptr<SSL_CTX> grid_tls_context(const auth::Credential& own);

}  // namespace htcgrid::server
