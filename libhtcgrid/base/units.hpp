// Durations and sizes as people write them. A bare number is refused: its unit would be a guess.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <htcgrid/status.hpp>

namespace htcgrid {

/// Parses text such as "90s", "1h30m", "1.5h", "250ms", "01:30:00" or "2-12:00:00".
[[nodiscard]] Duration parse_duration(std::string_view text);

/// Parses text such as "512M", "1.5G" or "4GiB" into bytes. The units are powers of 1024.
[[nodiscard]] std::int64_t parse_size(std::string_view text);

/// Parses text such as "100M/s" into bytes per second.
[[nodiscard]] std::int64_t parse_rate(std::string_view text);

/// Parses a signal and a time, such as "USR1@5m".
[[nodiscard]] Warning parse_warning(std::string_view text);

[[nodiscard]] std::string format_duration(Duration duration);
/// Returns text such as "2026-01-01T12:00:00Z".
[[nodiscard]] std::string format_utc(Timestamp time);
[[nodiscard]] std::string format_size(std::int64_t bytes);

[[nodiscard]] constexpr std::int64_t in_milliseconds(Duration duration) {
    return std::chrono::ceil<std::chrono::milliseconds>(duration).count();
}

[[nodiscard]] constexpr double in_seconds(std::chrono::duration<double> duration) {
    return duration.count();
}

}  // namespace htcgrid
