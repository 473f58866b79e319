// Messages on a byte stream: each follows its length, four bytes, most significant first.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "libhtcgrid/base/limits.hpp"

namespace htcgrid::net {

inline constexpr std::uint32_t protocol_version = 5;
inline constexpr std::size_t largest_message = 64 * mebibyte;
/// A peer's messages have this limit until it has shown its secret.
inline constexpr std::size_t largest_hello = mebibyte;
/// A sender starts a new message once it has gathered this much.
inline constexpr std::size_t full_message = 4 * mebibyte;

void append_frame(std::string& stream, std::string_view message);

class FrameReader {
public:
    void set_limit(std::size_t bytes) { limit_ = bytes; }
    void append(std::string_view bytes);

    /// Returns the next complete message, which is valid until the next `append`. Throws if it is over the
    /// limit.
    [[nodiscard]] std::optional<std::string_view> next();

private:
    std::string buffer_;
    std::size_t consumed_ = 0;
    std::size_t limit_ = largest_message;
};

}  // namespace htcgrid::net
