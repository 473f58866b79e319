#include "launcher/dispatcher/identity.hpp"

#include "libhtcgrid/auth/issue.hpp"

namespace htcgrid::dispatcher {

net::TlsIdentity load_or_create_identity(const fs::path& file) {
    const auth::Credential own =
        auth::load_or_create_self_signed(file, "htcgrid dispatcher", auth::make_elliptic_key);
    return {.certificate = auth::to_pem(own.chain.front()), .key = auth::to_pem(own.key)};
}

}  // namespace htcgrid::dispatcher
