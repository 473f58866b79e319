#include "libhtcgrid/store/sealing.hpp"

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"

namespace htcgrid::store {
namespace {

std::string& sealing_secret() {
    static std::string secret = random_token();
    return secret;
}

}  // namespace

void use_sealing_secret(std::string secret) {
    sealing_secret() = std::move(secret);
}

std::string digest_with_secret(std::string_view bytes) {
    return keyed_digest(sealing_secret(), bytes);
}

std::string seal_bytes(std::string_view bytes) {
    return seal(sealing_secret(), bytes);
}

std::optional<std::string> try_open_bytes(std::string_view sealed) {
    return unseal(sealing_secret(), sealed);
}

std::string open_bytes(std::string_view sealed, std::string_view what) {
    std::optional<std::string> bytes = try_open_bytes(sealed);
    if (!bytes) fail_on_other_secret(what);
    return std::move(*bytes);
}

void fail_on_other_secret(std::string_view what) {
    fail(ErrorKind::conflict, "{} was sealed with another secret", what,
         Remedy{"restore the file sealing-secret that belongs to the database"});
}

}  // namespace htcgrid::store
