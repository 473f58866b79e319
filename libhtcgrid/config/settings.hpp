// htcgrid.toml. docs/configuration.md describes each setting.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>

#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/site_definition.hpp"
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

/// What only site mode has.
struct ServiceSettings {
    std::string database;  ///< For libpq.
    std::filesystem::path secrets;
    std::filesystem::path socket = "/run/htcgrid/api.sock";
    std::vector<Address> dispatchers;  ///< As the nodes know them.
    std::vector<std::string> admins;
    std::optional<std::filesystem::path> grid_security;  ///< Opens the grid doors.
    std::uint16_t https_port = usual_https_port;
    std::optional<std::uint16_t> gram_port;  ///< Opens the GRAM5 door too.
    std::optional<std::uint16_t> page_port;  ///< On loopback. By default the usual one, or any that is free.
};

/// For each user.
struct UserLimits {
    std::optional<std::int64_t> queued_tasks;
    std::optional<int> requests_per_second;
};

inline constexpr int leases_per_offline_limit = 20;

struct Settings {
    Duration lease = std::chrono::seconds{30};
    /// A launcher that has had no contact for this long kills its tasks, so that they can run elsewhere.
    Duration offline_limit = leases_per_offline_limit * lease;
    Duration kill_grace = std::chrono::seconds{3};
    int max_losses = Budgets{}.losses;
    std::int64_t captured_output = mebibyte;
    std::int64_t overflow_output = gibibyte;
    std::optional<std::int64_t> local_memory;
    std::optional<Duration> local_time_limit;
    Duration file_patience = std::chrono::seconds{10};
    Duration quarantine = std::chrono::minutes{10};
    std::optional<Duration> keep_jobs = std::chrono::days{90};  ///< After their end. Absent for ever.
    GridSettings grid;
    UserLimits limits;
    std::vector<SiteDefinition> sites;
    ServiceSettings service;
};

/// For personal mode: the defaults if there is no such file. A mistake is reported with its line.
[[nodiscard]] Settings read_settings(const std::filesystem::path& file);
[[nodiscard]] Settings read_site_settings(const std::filesystem::path& file);

}  // namespace htcgrid
