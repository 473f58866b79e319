#include "libhtcgrid/base/crypto.hpp"

#include <sys/random.h>

#include <array>
#include <utility>

#include <boost/algorithm/hex.hpp>
#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "libhtcgrid/base/fail.hpp"

namespace htcgrid {
namespace {

constexpr int nonce_size = 12;
constexpr int tag_size = 16;

unsigned char* writable_octets(std::string& bytes) {
    return reinterpret_cast<unsigned char*>(bytes.data());
}

std::string to_hexadecimal(const auto& bytes) {
    std::string text;
    boost::algorithm::hex_lower(bytes.begin(), bytes.end(), std::back_inserter(text));
    return text;
}

std::string random_bytes(std::size_t count) {
    std::string bytes(count, '\0');
    if (::getentropy(bytes.data(), bytes.size()) != 0)
        fail(ErrorKind::internal, "the kernel gave no entropy");
    return bytes;
}

/// Encrypts or decrypts `text` in place, and fills in or checks `tag`.
bool run_gcm(std::string_view secret, std::string_view nonce, std::string& text, std::string& tag,
             bool seals) {
    // Without these OpenSSL looks the algorithms up on every call, which takes longer than the work.
    static const EVP_MD* const sha = EVP_MD_fetch(nullptr, "SHA256", nullptr);
    static const EVP_CIPHER* const aes = EVP_CIPHER_fetch(nullptr, "AES-256-GCM", nullptr);
    std::array<unsigned char, 32> key{};
    const Owned<EVP_CIPHER_CTX, EVP_CIPHER_CTX_free> owned{EVP_CIPHER_CTX_new()};
    EVP_CIPHER_CTX* const cipher = owned.get();
    int size = 0;
    return owned && EVP_Digest(secret.data(), secret.size(), key.data(), nullptr, sha, nullptr) == 1 &&
           EVP_CipherInit_ex(cipher, aes, nullptr, key.data(), octets(nonce), seals ? 1 : 0) == 1 &&
           EVP_CipherUpdate(cipher, writable_octets(text), &size, octets(text),
                            static_cast<int>(text.size())) == 1 &&
           (seals || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, tag_size, tag.data()) == 1) &&
           EVP_CipherFinal_ex(cipher, writable_octets(text), &size) == 1 &&
           (!seals || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, tag_size, tag.data()) == 1);
}

}  // namespace

// OpenSSL 3 deprecates these functions in favour of EVP_Digest. That one first reads OpenSSL's configuration
// and loads its providers, which takes a millisecond: a tenth of the time of `htcgrid run /bin/true`.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

Sha256::Sha256() : context_{new SHA256_CTX, [](SHA256_CTX* context) { delete context; }} {
    SHA256_Init(context_.get());
}

void Sha256::add(std::string_view bytes) {
    SHA256_Update(context_.get(), bytes.data(), bytes.size());
}

std::string Sha256::finish() {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
    SHA256_Final(digest.data(), context_.get());
    return to_hexadecimal(digest);
}

#pragma GCC diagnostic pop

std::string sha256(std::string_view bytes) {
    Sha256 digest;
    digest.add(bytes);
    return digest.finish();
}

std::string keyed_digest(std::string_view secret, std::string_view bytes) {
    std::array<unsigned char, 32> digest{};
    if (HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()), octets(bytes), bytes.size(),
             digest.data(), nullptr) == nullptr)
        fail(ErrorKind::internal, "OpenSSL offers no HMAC");
    return to_hexadecimal(digest);
}

std::string random_token() {
    return to_hexadecimal(random_bytes(16));
}

std::string random_uuid() {
    const std::string hex = random_token();
    return fmt::format("{}-{}-4{}-8{}-{}", hex.substr(0, 8), hex.substr(8, 4), hex.substr(13, 3),
                       hex.substr(17, 3), hex.substr(20));
}

std::string seal(std::string_view secret, std::string_view bytes) {
    const std::string nonce = random_bytes(nonce_size);
    std::string text{bytes};
    std::string tag(tag_size, '\0');
    if (!run_gcm(secret, nonce, text, tag, true)) fail(ErrorKind::internal, "OpenSSL offers no AES-GCM");
    return nonce + tag + text;
}

std::optional<std::string> unseal(std::string_view secret, std::string_view sealed) {
    if (sealed.size() < nonce_size + tag_size) return std::nullopt;
    std::string tag{sealed.substr(nonce_size, tag_size)};
    std::string text{sealed.substr(nonce_size + tag_size)};
    if (!run_gcm(secret, sealed.substr(0, nonce_size), text, tag, false)) return std::nullopt;
    return text;
}

std::string to_base64(std::string_view bytes) {
    std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
    text.resize(EVP_EncodeBlock(writable_octets(text), octets(bytes), static_cast<int>(bytes.size())));
    return text;
}

std::optional<std::string> from_base64(std::string_view text) {
    const std::size_t padding = text.size() - (text.find_last_not_of('=') + 1);
    std::string bytes(text.size() / 4 * 3 + 3, '\0');
    const int size = EVP_DecodeBlock(writable_octets(bytes), octets(text), static_cast<int>(text.size()));
    if (size < 0 || padding > 2 || std::cmp_greater(padding, size)) return std::nullopt;
    bytes.resize(size - padding);
    return bytes;
}

}  // namespace htcgrid
