#include "libhtcgrid/config/settings.hpp"

#include "libhtcgrid/config/toml_file.hpp"
#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/model/units.hpp"

namespace htcgrid {
namespace {

using namespace std::chrono_literals;

Duration duration_between(const std::string& text, Duration least, Duration most) {
    const Duration value = parse_duration(text);
    if (value >= least && value <= most) return value;
    refuse("it must be between {} and {}", format_duration(least), format_duration(most));
}

std::int64_t size_between(const std::string& text, std::int64_t least, std::int64_t most) {
    const std::int64_t value = parse_size(text);
    if (value >= least && value <= most) return value;
    refuse("it must be between {} and {}", format_size(least), format_size(most));
}

int count_up_to(const std::string& text, int most) {
    const auto value = to_integer<int>(text);
    if (value && *value >= 0 && *value <= most) return *value;
    refuse("it must be a number between 0 and {}", most);
}

}  // namespace

Settings read_settings(const std::filesystem::path& file) {
    Settings settings;
    if (std::error_code ignored; !std::filesystem::exists(file, ignored)) return settings;
    using Text = const std::string&;
    constexpr std::int64_t huge = mebibyte * gibibyte;
    read_toml_file(
        file,
        {
            {"lease", [&](Text text) { settings.lease = duration_between(text, 1s, 24h); }},
            {"kill_grace", [&](Text text) { settings.kill_grace = duration_between(text, 0s, 1h); }},
            {"max_losses", [&](Text text) { settings.max_losses = count_up_to(text, limits::retries); }},
            {"captured_output",
             [&](Text text) { settings.captured_output = size_between(text, kibibyte, 8 * mebibyte); }},
            {"overflow_output", [&](Text text) { settings.overflow_output = size_between(text, 0, huge); }},
            {"local.memory", [&](Text text) { settings.local_memory = size_between(text, mebibyte, huge); }},
            {"local.time_limit",
             [&](Text text) { settings.local_time_limit = duration_between(text, 10s, limits::time); }},
        });
    return settings;
}

}  // namespace htcgrid
