// The services' log: standard error, or a file of bounded size.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <string_view>

#include <fmt/core.h>

namespace htcgrid::log {

enum class Level { info, warning };

/// From now on, keeps the newest lines in this file and one older one.
void write_to(const std::filesystem::path& file);

void write(Level level, std::string_view line);

template <class... Args>
void info(fmt::format_string<Args...> message, Args&&... args) {
    write(Level::info, fmt::format(message, std::forward<Args>(args)...));
}

template <class... Args>
void warn(fmt::format_string<Args...> message, Args&&... args) {
    write(Level::warning, fmt::format(message, std::forward<Args>(args)...));
}

/// Logs a failure in a retry loop. The same text is logged at most once a minute.
class RateLimitedWarning {
public:
    void operator()(std::string line);

private:
    std::string last_line_;
    std::chrono::steady_clock::time_point last_time_;
};

}  // namespace htcgrid::log
