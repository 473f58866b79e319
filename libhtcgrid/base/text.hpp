// Helpers that parse text from users, or make it safe to show.
#pragma once

#include <charconv>
#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace htcgrid {

[[nodiscard]] bool is_utf8(std::string_view bytes);

/// Whether each character is a letter, a digit or one of `others`. It is true for empty text.
[[nodiscard]] bool is_alphanumeric(std::string_view text, std::string_view others);

/// Returns valid UTF-8 on one line: control characters and stray bytes become \n, \x1b and the like.
[[nodiscard]] std::string printable(std::string_view bytes);

/// Formats bytes for a message: printable, in quotation marks, and cut short if they are long.
[[nodiscard]] std::string quote(std::string_view bytes);

/// Quotes the bytes as one word for a POSIX shell.
[[nodiscard]] std::string shell_quote(std::string_view bytes);

/// This is like `shell_quote`, but it leaves out the quotation marks where a shell needs none.
[[nodiscard]] std::string shell_word(std::string_view bytes);

/// Returns the choice that the word is most likely a misspelling of, if any is close enough.
[[nodiscard]] std::optional<std::string> closest_word(std::string_view word,
                                                      const std::vector<std::string>& choices);

[[nodiscard]] std::string lower_case(std::string_view text);
[[nodiscard]] std::string_view trim(std::string_view text);
[[nodiscard]] std::vector<std::string_view> split(std::string_view text, char separator);
[[nodiscard]] std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

[[nodiscard]] bool is_one_of(std::string_view word, std::initializer_list<std::string_view> choices);

/// Returns the text's first word, and leaves the rest in `text`, trimmed.
std::string_view take_word(std::string_view& text);

/// The entries between commas, trimmed, without the empty ones.
[[nodiscard]] std::vector<std::string> comma_list(std::string_view text);
/// The byte that the text's first two characters spell in hexadecimal, if they do.
[[nodiscard]] std::optional<char> hex_byte(std::string_view text);

/// Returns text such as "1,234,567".
[[nodiscard]] std::string with_commas(std::int64_t value);

/// Returns text such as "1 task" or "2,000 tasks".
[[nodiscard]] std::string count_of(std::int64_t count, std::string_view noun);

/// The whole text as a decimal number, if it is one and fits.
template <std::integral Integer>
[[nodiscard]] std::optional<Integer> to_integer(std::string_view text) {
    Integer value{};
    const char* const end = std::to_address(text.end());
    const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, value);
    if (error != std::errc{} || stop != end) return std::nullopt;
    return value;
}

}  // namespace htcgrid
