#include "gram_adapter/gram5/tokens.hpp"

namespace htcgrid::gram5 {
namespace {

constexpr std::size_t record_header_size = 5;

bool starts_record(char first) {
    constexpr char change_cipher_spec = 20;
    constexpr char application_data = 23;
    return first >= change_cipher_spec && first <= application_data;
}

}  // namespace

std::string TokenFilter::strip_lengths(std::string_view bytes) {
    std::string records;
    while (!bytes.empty()) {
        if (remaining_ > 0) {
            const std::string_view content = bytes.substr(0, remaining_);
            records += content;
            remaining_ -= content.size();
            bytes.remove_prefix(content.size());
            continue;
        }
        header_ += bytes.front();
        bytes.remove_prefix(1);
        const bool is_record = starts_record(header_.front());
        if (header_.size() < (is_record ? record_header_size : length_size)) continue;
        remaining_ = read_length(is_record ? header_.substr(3) : header_);
        if (is_record) records += header_;
        has_seen_length_ = has_seen_length_ || !is_record;
        header_.clear();
    }
    return records;
}

std::size_t read_length(std::string_view bytes) {
    std::size_t length = 0;
    for (const char byte : bytes.substr(0, length_size))
        length = length << 8U | static_cast<unsigned char>(byte);
    return length;
}

std::string with_length(std::string_view bytes) {
    std::string token;
    for (const unsigned shift : {24U, 16U, 8U, 0U}) token += static_cast<char>(bytes.size() >> shift);
    return token.append(bytes);
}

}  // namespace htcgrid::gram5
