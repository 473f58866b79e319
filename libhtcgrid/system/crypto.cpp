#include "libhtcgrid/system/crypto.hpp"

#include <sys/random.h>

#include <array>
#include <utility>

#include <fmt/format.h>
#include <openssl/evp.h>

#include "libhtcgrid/model/fail.hpp"

namespace htcgrid {
namespace {

const unsigned char* octets(std::string_view bytes) {
    return reinterpret_cast<const unsigned char*>(bytes.data());
}

unsigned char* writable_octets(std::string& bytes) {
    return reinterpret_cast<unsigned char*>(bytes.data());
}

}  // namespace

Sha256::Sha256() : context_{EVP_MD_CTX_new(), EVP_MD_CTX_free} {
    if (!context_ || EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) != 1) {
        fail(ErrorKind::internal, "OpenSSL offers no SHA-256");
    }
}

void Sha256::add(std::string_view bytes) {
    EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
}

std::string Sha256::finish() {
    std::array<unsigned char, 32> digest{};
    EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr);
    return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string sha256(std::string_view bytes) {
    Sha256 digest;
    digest.add(bytes);
    return digest.finish();
}

std::string random_token() {
    std::array<unsigned char, 16> bits{};
    if (::getentropy(bits.data(), bits.size()) != 0) fail(ErrorKind::internal, "the kernel gave no entropy");
    return fmt::format("{:02x}", fmt::join(bits, ""));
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
