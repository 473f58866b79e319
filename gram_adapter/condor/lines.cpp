#include "gram_adapter/condor/lines.hpp"

#include <utility>

#include "libhtcgrid/base/limits.hpp"

namespace htcgrid::condor {
namespace {

constexpr std::size_t max_words = 16;

}  // namespace

std::vector<Words> LineReader::consume(std::string_view bytes) {
    std::vector<Words> lines;
    for (const char character : bytes) {
        if (character != '\n' || is_escaped_) {
            add(character);
            continue;
        }
        if (words_.back().empty()) words_.pop_back();
        if (std::exchange(size_, 0) > limits::gahp_line_bytes) words_.clear();
        lines.push_back(std::exchange(words_, {""}));
    }
    return lines;
}

void LineReader::add(char character) {
    const bool is_literal = std::exchange(is_escaped_, !is_escaped_ && character == '\\');
    if (++size_ > limits::gahp_line_bytes || is_escaped_ || (character == '\r' && !is_literal)) return;
    if (is_literal || character != ' ') {
        words_.back() += character;
    } else if (!words_.back().empty() && words_.size() < max_words) {
        words_.emplace_back();
    }
}

std::string join_words(const Words& words) {
    std::string line;
    for (const std::string& word : words) {
        if (!line.empty()) line += ' ';
        if (word.empty()) line += "NULL";
        for (const char character : word) {
            if (character == ' ' || character == '\\' || character == '\r' || character == '\n') line += '\\';
            line += character;
        }
    }
    return line;
}

}  // namespace htcgrid::condor
