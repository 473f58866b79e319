#include "gram_adapter/condor/classad.hpp"

#include <cmath>
#include <limits>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::condor {
namespace {

constexpr auto no_position = std::string_view::npos;

/// Returns the position of the quote that closes the one at `start`.
std::size_t closing_quote(std::string_view text, std::size_t start) {
    for (std::size_t at = start + 1; at < text.size(); ++at) {
        if (text[at] == text[start]) return at;
        if (text[at] == '\\') ++at;
    }
    refuse("a quotation in the job's ad is never closed");
}

/// Returns the position of the first semicolon that is outside all quotations and brackets.
std::size_t end_of_entry(std::string_view text) {
    int depth = 0;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const char character = text[at];
        if (character == ';' && depth == 0) return at;
        if (character == '"' || character == '\'') at = closing_quote(text, at);
        if (character == '(' || character == '[' || character == '{') ++depth;
        if ((character == ')' || character == ']' || character == '}') && --depth < 0) break;
    }
    if (depth != 0) refuse("the brackets in the job's ad do not match");
    return text.size();
}

std::string unescape(std::string_view text) {
    constexpr std::string_view escape_letters = "abfnrtv";
    constexpr std::string_view escaped_bytes = "\a\b\f\n\r\t\v";
    std::string bytes;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const bool is_escape = text[at] == '\\';
        if (is_escape) ++at;
        if (!is_escape || at == text.size()) {
            bytes += text.substr(at, 1);
            continue;
        }
        const std::string_view digits =
            text.substr(at, 3).substr(0, text.substr(at, 3).find_first_not_of("01234567"));
        if (digits.empty()) {
            const std::size_t known = escape_letters.find(text[at]);
            bytes += known == no_position ? text[at] : escaped_bytes[known];
        } else {
            bytes += static_cast<char>(std::stoi(std::string{digits}, nullptr, 8));
            at += digits.size() - 1;
        }
    }
    return bytes;
}

[[noreturn]] void refuse_value(std::string_view name, std::string_view kind, std::string_view given) {
    refuse("{} must be {}, and not {}", name, kind, quote(given));
}

}  // namespace

ClassAd::ClassAd(std::string_view text) {
    text = trim(text);
    if (!text.starts_with('[') || !text.ends_with(']'))
        refuse("the job's ad is not of the form [ Name = value; ... ]");
    for (text = text.substr(1, text.size() - 2); !trim(text).empty();) {
        const std::string_view entry = text.substr(0, end_of_entry(text));
        text.remove_prefix(std::min(entry.size() + 1, text.size()));
        if (trim(entry).empty()) continue;
        const std::size_t equals = entry.find('=');
        if (equals == no_position)
            refuse("{} in the job's ad is not of the form Name = value", quote(trim(entry)));
        expressions_[lower_case(trim(entry.substr(0, equals)))] = trim(entry.substr(equals + 1));
    }
}

std::optional<std::string_view> ClassAd::expression(std::string_view name) const {
    const auto found = expressions_.find(lower_case(name));
    if (found == expressions_.end() || lower_case(found->second) == "undefined") return std::nullopt;
    return found->second;
}

std::optional<std::string> ClassAd::text(std::string_view name) const {
    const auto given = expression(name);
    if (!given) return std::nullopt;
    if (!given->starts_with('"') || closing_quote(*given, 0) != given->size() - 1)
        refuse_value(name, "one string in quotes", *given);
    return unescape(given->substr(1, given->size() - 2));
}

std::optional<int> ClassAd::number(std::string_view name) const {
    const auto given = expression(name);
    if (!given) return std::nullopt;
    double value = -1;
    const char* const end = std::to_address(given->end());
    const bool is_number = std::from_chars(std::to_address(given->begin()), end, value).ptr == end;
    if (!is_number || std::isnan(value) || value < 0 || value > std::numeric_limits<int>::max())
        refuse_value(name, "a number from 0", *given);
    return static_cast<int>(std::ceil(value));
}

std::optional<bool> ClassAd::flag(std::string_view name) const {
    const auto given = expression(name);
    if (!given) return std::nullopt;
    const std::string word = lower_case(*given);
    if (word != "true" && word != "false") refuse_value(name, "true or false", *given);
    return word == "true";
}

std::string classad_string(std::string_view text) {
    return fmt::format("\"{}\"", replace_all(replace_all(printable(text), "\\", "\\\\"), "\"", "\\\""));
}

}  // namespace htcgrid::condor
