#include "libhtcgrid/base/text.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>

#include <boost/locale/encoding_utf.hpp>
#include <fmt/core.h>

namespace htcgrid {
namespace {

namespace utf = boost::locale::utf;

struct Character {
    std::size_t size;
    std::optional<utf::code_point> code;  // It is absent for a byte that is not valid UTF-8.
};

Character first_character(std::string_view bytes) {
    const auto* next = bytes.begin();
    const utf::code_point code = utf::utf_traits<char>::decode(next, bytes.end());
    if (code == utf::illegal || code == utf::incomplete) return {.size = 1};
    return {.size = static_cast<std::size_t>(next - bytes.begin()), .code = code};
}

bool is_control(utf::code_point code) {
    return code < 0x20 || (code >= 0x7f && code < 0xa0);
}

std::string escaped(char byte) {
    switch (byte) {
        case '\n': return "\\n";
        case '\r': return "\\r";
        case '\t': return "\\t";
        default: return fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    }
}

/// Counts the letters that must be added, removed, replaced or swapped with a neighbour.
std::size_t edit_distance(std::string_view from, std::string_view to) {
    std::vector<std::vector<std::size_t>> costs(from.size() + 1, std::vector<std::size_t>(to.size() + 1));
    std::iota(costs[0].begin(), costs[0].end(), 0);
    for (std::size_t i = 1; i <= from.size(); ++i) {
        costs[i][0] = i;
        for (std::size_t j = 1; j <= to.size(); ++j) {
            const std::size_t replacement = from[i - 1] == to[j - 1] ? 0 : 1;
            costs[i][j] =
                std::min({costs[i - 1][j] + 1, costs[i][j - 1] + 1, costs[i - 1][j - 1] + replacement});
            if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1])
                costs[i][j] = std::min(costs[i][j], costs[i - 2][j - 2] + 1);
        }
    }
    return costs.back().back();
}

}  // namespace

bool is_utf8(std::string_view bytes) {
    const auto is_ascii = [](unsigned char byte) { return byte < 0x80; };
    bytes.remove_prefix(std::ranges::find_if_not(bytes, is_ascii) - bytes.begin());
    while (!bytes.empty()) {
        const Character character = first_character(bytes);
        if (!character.code) return false;
        bytes.remove_prefix(character.size);
    }
    return true;
}

bool is_alphanumeric(std::string_view text, std::string_view others) {
    return std::ranges::all_of(text, [&](char letter) {
        return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
               others.find(letter) != std::string_view::npos;
    });
}

std::string printable(std::string_view bytes) {
    std::string text;
    while (!bytes.empty()) {
        const auto [size, code] = first_character(bytes);
        if (code && !is_control(*code)) {
            text += bytes.substr(0, size);
        } else {
            for (const char byte : bytes.substr(0, size)) text += escaped(byte);
        }
        bytes.remove_prefix(size);
    }
    return text;
}

std::string quote(std::string_view bytes) {
    constexpr std::size_t longest = 300;
    return fmt::format("'{}{}'", printable(bytes.substr(0, longest)), bytes.size() > longest ? "..." : "");
}

std::string shell_quote(std::string_view bytes) {
    return "'" + replace_all(bytes, "'", "'\\''") + "'";
}

std::string shell_word(std::string_view bytes) {
    return !bytes.empty() && is_alphanumeric(bytes, "%+,-./:=@_") ? std::string{bytes} : shell_quote(bytes);
}

std::optional<std::string> closest_word(std::string_view word, const std::vector<std::string>& choices) {
    constexpr std::size_t longest = 64;
    if (word.size() < 3 || word.size() > longest) return std::nullopt;
    std::optional<std::string> closest;
    std::size_t least = word.size() < 6 ? 2 : 3;
    for (const std::string& choice : choices) {
        const std::size_t distance =
            edit_distance(lower_case(word), lower_case(choice.substr(0, 2 * longest)));
        if (distance >= least) continue;
        least = distance;
        closest = choice;
    }
    return closest;
}

std::string lower_case(std::string_view text) {
    std::string lower{text};
    for (char& letter : lower) {
        if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
    }
    return lower;
}

std::string_view trim(std::string_view text) {
    constexpr std::string_view blanks = " \t\r\n";
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> parts;
    for (;;) {
        const std::size_t end = text.find(separator);
        parts.push_back(text.substr(0, end));
        if (end == std::string_view::npos) return parts;
        text.remove_prefix(end + 1);
    }
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
    std::string result;
    for (std::size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
        result.append(text.substr(0, at)).append(to);
        text.remove_prefix(at + from.size());
    }
    return result.append(text);
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> choices) {
    return std::ranges::find(choices, word) != choices.end();
}

std::string_view take_word(std::string_view& text) {
    text = trim(text);
    const std::string_view word = text.substr(0, text.find_first_of(" \t"));
    text = trim(text.substr(word.size()));
    return word;
}

std::vector<std::string> comma_list(std::string_view text) {
    std::vector<std::string> entries;
    for (const std::string_view entry : split(text, ',')) {
        if (!trim(entry).empty()) entries.emplace_back(trim(entry));
    }
    return entries;
}

std::optional<char> hex_byte(std::string_view text) {
    unsigned char byte = 0;
    if (text.size() < 2 || std::from_chars(text.begin(), text.begin() + 2, byte, 16).ptr != text.begin() + 2)
        return std::nullopt;
    return static_cast<char>(byte);
}

std::string with_commas(std::int64_t value) {
    std::string digits = std::to_string(value);
    const std::ptrdiff_t sign = value < 0 ? 1 : 0;
    for (std::ptrdiff_t at = std::ssize(digits) - 3; at > sign; at -= 3) digits.insert(at, 1, ',');
    return digits;
}

std::string count_of(std::int64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

}  // namespace htcgrid
