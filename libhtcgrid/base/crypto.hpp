// Digests, random tokens, sealing and base64, by OpenSSL.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct SHA256state_st;  // NOLINT(*-identifier-naming)

namespace htcgrid {

/// Frees a C library's object with that library's function.
template <auto release>
struct ReleaseWith {
    void operator()(auto* object) const noexcept { release(object); }
};

template <class Object, auto release>
using Owned = std::unique_ptr<Object, ReleaseWith<release>>;

class Sha256 {
public:
    Sha256();
    void add(std::string_view bytes);
    /// Ends the computation, and returns the digest in hexadecimal.
    [[nodiscard]] std::string finish();

private:
    std::unique_ptr<SHA256state_st, void (*)(SHA256state_st*)> context_;
};

[[nodiscard]] std::string sha256(std::string_view bytes);

/// An HMAC with SHA-256, in hexadecimal. Without the secret, nobody can test a guess at the bytes.
[[nodiscard]] std::string keyed_digest(std::string_view secret, std::string_view bytes);

/// 128 unguessable bits, in hexadecimal.
[[nodiscard]] std::string random_token();

/// A version 4 UUID.
[[nodiscard]] std::string random_uuid();

/// Encrypts and authenticates, with AES-256-GCM. `secret` must be random, as a token is.
[[nodiscard]] std::string seal(std::string_view secret, std::string_view bytes);
/// Returns nothing if the data was sealed with another secret, or has been changed.
[[nodiscard]] std::optional<std::string> unseal(std::string_view secret, std::string_view sealed);

[[nodiscard]] inline const unsigned char* octets(std::string_view bytes) {
    return reinterpret_cast<const unsigned char*>(bytes.data());
}

[[nodiscard]] std::string to_base64(std::string_view bytes);
[[nodiscard]] std::optional<std::string> from_base64(std::string_view text);

}  // namespace htcgrid
