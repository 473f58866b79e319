#pragma once

#include <string>
#include <string_view>

namespace htcgrid::gram5 {

/// Globus's C clients put a four-byte length before each flight of the handshake, and none before the records
/// that follow. This filter removes the lengths.
class TokenFilter {
public:
    [[nodiscard]] std::string strip_lengths(std::string_view bytes);
    [[nodiscard]] bool has_seen_length() const { return has_seen_length_; }

private:
    std::string header_;
    std::size_t remaining_ = 0;  ///< The number of bytes that remain in the current token.
    bool has_seen_length_ = false;
};

/// Reads the first four bytes as a big-endian number.
[[nodiscard]] std::size_t read_length(std::string_view bytes);
[[nodiscard]] std::string with_length(std::string_view bytes);

inline constexpr std::size_t length_size = 4;

}  // namespace htcgrid::gram5
