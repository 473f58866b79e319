#include "libhtcgrid/config/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::log {
namespace {

spdlog::logger make_logger(spdlog::sink_ptr sink) {
    spdlog::logger logger{"htcgrid", std::move(sink)};
    logger.set_pattern("%Y-%m-%d %H:%M:%S.%e %l: %v");
    logger.flush_on(spdlog::level::info);
    return logger;
}

spdlog::logger& the_logger() {
    static spdlog::logger logger = make_logger(std::make_shared<spdlog::sinks::stderr_sink_mt>());
    return logger;
}

}  // namespace

void write_to(const std::filesystem::path& file) {
    the_logger() = make_logger(std::make_shared<spdlog::sinks::rotating_file_sink_mt>(file, 4 * mebibyte, 1));
}

void write(Level level, std::string_view line) {
    the_logger().log(level == Level::info ? spdlog::level::info : spdlog::level::warn,
                     spdlog::string_view_t{printable(line)});
}

void RateLimitedWarning::operator()(std::string line) {
    const auto now = std::chrono::steady_clock::now();
    if (line == last_line_ && now - last_time_ < std::chrono::minutes{1}) return;
    write(Level::warning, line);
    last_line_ = std::move(line);
    last_time_ = now;
}

}  // namespace htcgrid::log
