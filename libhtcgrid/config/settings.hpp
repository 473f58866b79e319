// htcgrid.toml. docs/reference.md describes each setting.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>

#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/states.hpp"
#include "libhtcgrid/system/network.hpp"

namespace htcgrid {

struct GridSettings {
    std::string listen = "127.0.0.1";
    std::string host_name = "localhost";
    std::vector<Network> callbacks;  ///< Allowed beside the address that a request came from.
    int notify_attempts = 20;
    std::string site_name = "htcgrid";
    std::vector<std::string> vos{"local"};
};

struct Settings {
    Duration lease = std::chrono::seconds{30};
    Duration kill_grace = std::chrono::seconds{3};
    int max_losses = Budgets{}.losses;
    std::int64_t captured_output = mebibyte;
    std::int64_t overflow_output = gibibyte;
    std::optional<std::int64_t> local_memory;
    std::optional<Duration> local_time_limit;
    GridSettings grid;
};

/// The defaults if there is no such file. A mistake is reported with its line.
[[nodiscard]] Settings read_settings(const std::filesystem::path& file);

}  // namespace htcgrid
