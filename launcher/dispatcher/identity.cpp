#include "launcher/dispatcher/identity.hpp"

#include "libhtcgrid/identity/issue.hpp"

namespace htcgrid::dispatcher {

net::TlsIdentity load_or_create_identity(const fs::path& file) {
    const identity::Credential own =
        identity::load_or_create_self_signed(file, "htcgrid dispatcher", identity::make_elliptic_key);
    return {.certificate = identity::to_pem(own.chain.front()), .key = identity::to_pem(own.key)};
}

}  // namespace htcgrid::dispatcher
