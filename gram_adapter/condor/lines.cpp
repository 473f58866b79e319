#include "gram_adapter/condor/lines.hpp"

#include <utility>

#include "libhtcgrid/model/limits.hpp"

namespace htcgrid::condor {
namespace {

constexpr std::size_t most_words = 16;

}  // namespace

std::vector<Words> LineReader::feed(std::string_view bytes) {
    std::vector<Words> lines;
    for (const char letter : bytes) {
        if (letter != '\n' || is_escaped_) {
            add(letter);
            continue;
        }
        if (words_.back().empty()) words_.pop_back();
        if (std::exchange(size_, 0) > limits::gahp_line_bytes) words_.clear();
        lines.push_back(std::exchange(words_, {""}));
    }
    return lines;
}

void LineReader::add(char letter) {
    const bool is_plain = std::exchange(is_escaped_, !is_escaped_ && letter == '\\');
    if (++size_ > limits::gahp_line_bytes || is_escaped_ || (letter == '\r' && !is_plain)) return;
    if (is_plain || letter != ' ') {
        words_.back() += letter;
    } else if (!words_.back().empty() && words_.size() < most_words) {
        words_.emplace_back();
    }
}

std::string join_words(const Words& words) {
    std::string line;
    for (const std::string& word : words) {
        if (!line.empty()) line += ' ';
        if (word.empty()) line += "NULL";
        for (const char letter : word) {
            if (letter == ' ' || letter == '\\' || letter == '\r' || letter == '\n') line += '\\';
            line += letter;
        }
    }
    return line;
}

}  // namespace htcgrid::condor
