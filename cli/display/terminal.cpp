#include "cli/display/terminal.hpp"

#include <algorithm>
#include <array>
#include <ctime>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/files.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::cli {
namespace {

bool starts_character(char byte) {
    return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80U;
}

std::size_t characters_in(std::string_view utf8) {
    return std::ranges::count_if(utf8, starts_character);
}

}  // namespace

void print(std::string_view text) {
    write_all(STDOUT_FILENO, text, "standard output");
}

void print_line(std::string_view line) {
    print(std::string{line} + '\n');
}

void note(std::string_view line) {
    static_cast<void>(try_write(STDERR_FILENO, std::string{line} + '\n'));
}

std::string or_dash(const std::string& text) {
    return text.empty() ? "-" : text;
}

std::string format_table(const std::vector<TableRow>& rows) {
    std::vector<std::size_t> widths;
    for (const TableRow& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (std::size_t i = 0; i < row.size(); ++i)
            widths[i] = std::max(widths[i], characters_in(printable(row[i])));
    }
    std::string text;
    for (const TableRow& row : rows) {
        std::string line;
        for (std::size_t i = 0; i < row.size(); ++i) {
            const std::string cell = printable(row[i]);
            line.append(cell).append(widths[i] - characters_in(cell) + 2, ' ');
        }
        text.append(line, 0, line.find_last_not_of(' ') + 1).append("\n");
    }
    return text;
}

std::string_view first_characters(std::string_view utf8, std::size_t count) {
    for (std::size_t i = 0; i < utf8.size(); ++i) {
        if (starts_character(utf8[i]) && count-- == 0) return utf8.substr(0, i);
    }
    return utf8;
}

Duration time_between(std::optional<Timestamp> start, std::optional<Timestamp> end) {
    const Timestamp now = std::chrono::floor<Duration>(std::chrono::system_clock::now());
    return std::max(end.value_or(now) - start.value_or(now), Duration{});
}

std::string format_time(Timestamp time) {
    const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
    std::tm local{};
    ::localtime_r(&seconds, &local);
    std::array<char, 32> text{};
    return {text.data(), std::strftime(text.data(), text.size(), "%F %T", &local)};
}

Timestamp parse_past_time(std::string_view text, Timestamp now) {
    const bool starts_with_digit =
        !text.empty() && std::isdigit(static_cast<unsigned char>(text.front())) != 0;
    if (starts_with_digit && std::ranges::count(text, '-') < 2) return now - parse_duration(text);
    const std::string plain = replace_all(text, " ", "T");
    for (const char* const format : {"%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S"}) {
        std::tm fields{.tm_isdst = -1};
        const char* const rest = ::strptime(plain.c_str(), format, &fields);
        if (rest != nullptr && *rest == '\0') return Timestamp{std::chrono::seconds{std::mktime(&fields)}};
    }
    refuse("{} is not a time such as 2d, 2030-01-31 or 2030-01-31T18:00", quote(text));
}

Timestamp parse_future_time(std::string_view text, Timestamp now) {
    if (text.starts_with('+')) return now + parse_duration(text.substr(1));
    const bool is_utc = text.ends_with('Z');
    const std::string plain = replace_all(text.substr(0, text.size() - (is_utc ? 1 : 0)), " ", "T");
    const std::time_t today = std::chrono::floor<std::chrono::seconds>(now).time_since_epoch().count();
    const auto to_timestamp = [&](std::tm fields) {
        fields.tm_isdst = -1;
        return Timestamp{std::chrono::seconds{is_utc ? ::timegm(&fields) : std::mktime(&fields)}};
    };
    for (const std::string_view format : {"%H:%M", "%H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S"}) {
        std::tm fields{};
        is_utc ? ::gmtime_r(&today, &fields) : ::localtime_r(&today, &fields);
        fields.tm_sec = 0;
        const char* const rest = ::strptime(plain.c_str(), std::string{format}.c_str(), &fields);
        if (rest == nullptr || *rest != '\0') continue;
        const std::chrono::year_month_day date{std::chrono::year{fields.tm_year + 1900},
                                               std::chrono::month(fields.tm_mon + 1),
                                               std::chrono::day(fields.tm_mday)};
        if (!date.ok()) break;
        if (format.starts_with("%H") && to_timestamp(fields) <= now) ++fields.tm_mday;
        if (to_timestamp(fields) <= now) refuse("{} is in the past", quote(text));
        return to_timestamp(fields);
    }
    refuse("{} is not a time such as 18:00, 2030-01-31T18:00 or +2h", quote(text));
}

}  // namespace htcgrid::cli
