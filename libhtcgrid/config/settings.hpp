// htcgrid.toml. docs/reference.md describes each setting.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>

#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/states.hpp"

namespace htcgrid {

struct Settings {
    Duration lease = std::chrono::seconds{30};
    Duration kill_grace = std::chrono::seconds{3};
    int max_losses = Budgets{}.losses;
    std::int64_t captured_output = mebibyte;
    std::int64_t overflow_output = gibibyte;
    std::optional<std::int64_t> local_memory;
    std::optional<Duration> local_time_limit;
};

/// The defaults if there is no such file. A mistake is reported with its line.
[[nodiscard]] Settings read_settings(const std::filesystem::path& file);

}  // namespace htcgrid
