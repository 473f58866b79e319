#include "libhtcgrid/base/framing.hpp"

#include <algorithm>
#include <utility>

#include "libhtcgrid/base/fail.hpp"

namespace htcgrid::net {
namespace {

constexpr std::size_t header_size = 4;

}  // namespace

void append_frame(std::string& stream, std::string_view message) {
    for (const unsigned shift : {24U, 16U, 8U, 0U}) stream += static_cast<char>(message.size() >> shift);
    stream += message;
}

void FrameReader::append(std::string_view bytes) {
    buffer_.erase(0, std::exchange(consumed_, 0));
    if (buffer_.empty() && buffer_.capacity() > mebibyte) buffer_.shrink_to_fit();
    buffer_ += bytes;
}

std::optional<std::string_view> FrameReader::next() {
    const std::string_view unread = std::string_view{buffer_}.substr(consumed_);
    if (unread.size() < header_size) return std::nullopt;
    std::size_t size = 0;
    for (const char byte : unread.substr(0, header_size))
        size = (size << 8U) | static_cast<unsigned char>(byte);
    if (size > limit_)
        fail(ErrorKind::too_large, "a message of {} bytes is past the limit of {}", size, limit_);
    if (unread.size() < header_size + size) {
        // A buffer that grew by steps would copy a large message several times.
        if (consumed_ == 0) buffer_.reserve(std::min(size, 2 * full_message) + 64 * kibibyte);
        return std::nullopt;
    }
    consumed_ += header_size + size;
    return unread.substr(header_size, size);
}

}  // namespace htcgrid::net
