#include "libhtcgrid/base/units.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include <fmt/chrono.h>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/signals.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view numerals = "0123456789.";
constexpr std::string_view size_letters = "bkmgtp";

struct Quantity {
    double amount = 0;
    std::string_view unit;
};

/// Removes one quantity, such as "1.5h", from the front of the text and returns it.
std::optional<Quantity> take_quantity(std::string_view& text) {
    if (text.find_first_of(numerals) != 0) return std::nullopt;
    Quantity quantity;
    const auto [stop, error] =
        std::from_chars(text.begin(), text.end(), quantity.amount, std::chars_format::fixed);
    if (error != std::errc{}) return std::nullopt;
    text = {stop, text.end()};
    const std::size_t end = std::min(text.find_first_of(numerals), text.size());
    quantity.unit = trim(text.substr(0, end));
    text.remove_prefix(end);
    return quantity;
}

std::optional<double> seconds_in(std::string_view unit) {
    if (unit == "ms") return 0.001;
    if (unit == "s" || unit == "sec") return 1;
    if (unit == "m" || unit == "min") return 60;
    if (unit == "h") return 3600;
    if (unit == "d") return 86400;
    return std::nullopt;
}

std::optional<double> seconds_from_units(std::string_view text) {
    double total = 0;
    do {
        const auto quantity = take_quantity(text);
        const auto unit = quantity ? seconds_in(quantity->unit) : std::nullopt;
        if (!quantity || !unit) return std::nullopt;
        total += quantity->amount * *unit;
    } while (!text.empty());
    return total;
}

// "10:30" is minutes to some schedulers and hours to others, so all three fields are needed.
std::optional<double> seconds_from_clock(std::string_view text) {
    const std::size_t dash = text.find('-');
    const auto days = dash == std::string_view::npos ? 0U : to_integer<unsigned>(text.substr(0, dash));
    const auto fields = split(text.substr(dash + 1), ':');
    if (!days || fields.size() != 3) return std::nullopt;
    const auto hours = to_integer<unsigned>(fields[0]);
    const auto minutes = to_integer<unsigned>(fields[1]);
    const auto seconds = to_integer<unsigned>(fields[2]);
    if (!hours || !minutes || !seconds || *minutes > 59 || *seconds > 59) return std::nullopt;
    return *days * 86400.0 + *hours * 3600.0 + *minutes * 60.0 + *seconds;
}

std::optional<double> bytes_in(std::string_view unit) {
    const std::size_t power = unit.empty() ? std::string_view::npos : size_letters.find(unit.front());
    if (power == std::string_view::npos) return std::nullopt;
    const std::string_view rest = unit.substr(1);
    if (!rest.empty() && (power == 0 || (rest != "b" && rest != "ib"))) return std::nullopt;
    return std::pow(1024.0, power);
}

bool is_bare_number(std::string_view text) {
    return !text.empty() && text.find_first_not_of(numerals) == std::string_view::npos;
}

}  // namespace

Duration parse_duration(std::string_view text) {
    const std::string clean = lower_case(trim(text));
    if (is_bare_number(clean))
        refuse("{} has no unit", quote(text), Remedy{"write {0}s, {0}m or {0}h", clean});
    const bool is_clock = clean.find(':') != std::string::npos;
    const auto seconds = is_clock ? seconds_from_clock(clean) : seconds_from_units(clean);
    if (!seconds) refuse("{} is not a duration", quote(text), Remedy{"write it like 90s, 1h30m or 01:30:00"});
    if (*seconds > in_seconds(limits::time)) {
        refuse("{} is longer than the limit of {} days", quote(text), limits::time.count());
    }
    return Duration{std::llround(*seconds * 1e6)};
}

std::int64_t parse_size(std::string_view text) {
    const std::string clean = lower_case(trim(text));
    if (is_bare_number(clean)) refuse("{} has no unit", quote(text), Remedy{"write {0}M or {0}G", clean});
    std::string_view rest = clean;
    const auto quantity = take_quantity(rest);
    const auto unit = quantity && rest.empty() ? bytes_in(quantity->unit) : std::nullopt;
    if (!quantity || !unit) refuse("{} is not a size", quote(text), Remedy{"write it like 512M or 4G"});
    const double bytes = quantity->amount * *unit;
    if (bytes > std::pow(1024.0, 6)) refuse("{} is more than the limit of 1024P", quote(text));
    return std::llround(bytes);
}

std::int64_t parse_rate(std::string_view text) {
    if (!lower_case(trim(text)).ends_with("/s")) refuse("{} is not a data rate such as 100M/s", quote(text));
    return parse_size(text.substr(0, text.rfind('/')));
}

Warning parse_warning(std::string_view text) {
    const std::size_t at = text.find('@');
    const std::string name = replace_all(lower_case(text.substr(0, at)), "sig", "");
    for (int signal = 1; signal < 32 && at != std::string::npos; ++signal) {
        if (name == lower_case(signal_abbreviation(signal)) || name == std::to_string(signal))
            return {signal, parse_duration(text.substr(at + 1))};
    }
    refuse("{} is not a signal and a time, such as USR1@5m", quote(text));
}

std::string format_duration(Duration duration) {
    if (duration == 0s) return "0s";
    if (duration < 999ms) return fmt::format("{}ms", in_milliseconds(duration));
    if (duration < 10s) return fmt::format("{:.2g}s", in_seconds(duration));
    constexpr std::array<std::pair<char, std::int64_t>, 4> units{
        {{'d', 86400}, {'h', 3600}, {'m', 60}, {'s', 1}}};
    std::int64_t seconds = std::chrono::round<std::chrono::seconds>(duration).count();
    std::string text;
    for (const auto& [letter, length] : units) {
        if (seconds >= length) text += fmt::format("{}{}", seconds / length, letter);
        seconds %= length;
    }
    return text;
}

std::string format_utc(Timestamp time) {
    const std::time_t seconds = std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
    return fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(seconds));
}

std::string format_size(std::int64_t bytes) {
    constexpr std::string_view letters = "BKMGTP";
    auto amount = static_cast<double>(bytes);
    std::size_t power = 0;
    for (; amount >= 1024 && power + 1 < letters.size(); ++power) amount /= 1024;
    return fmt::format("{:g}{}", std::round(amount * 10) / 10, letters[power]);
}

}  // namespace htcgrid
