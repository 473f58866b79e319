// The settings of htcgrid.toml. docs/reference/configuration.md describes each one.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>

#include "libhtcgrid/auth/mapping.hpp"
#include "libhtcgrid/base/home.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/network.hpp"
#include "libhtcgrid/model/site_definition.hpp"
#include "libhtcgrid/model/states.hpp"

namespace htcgrid {

struct GridSettings {
    std::string listen = "127.0.0.1";
    std::string host_name = "localhost";
    /// The networks that callbacks may go to, besides the address that the request came from.
    std::vector<Network> callbacks;
    int notify_attempts = 20;
    std::string site_name = "htcgrid";
    std::vector<std::string> vos{"local"};
    /// An ARC job fails if its client uploads nothing for this long while inputs are missing.
    Duration upload_timeout = std::chrono::hours{1};
    std::vector<std::string> audiences;  ///< What tokens may call this gateway, beside its own address.
    std::vector<auth::MappingRule> rules;
};

/// The settings that only site mode has.
struct ServiceSettings {
    std::string database;  ///< A libpq connection string.
    std::filesystem::path secrets;
    std::filesystem::path files;  ///< The file store. If this is empty, the database holds everything.
    std::filesystem::path socket = site_socket;
    std::vector<Address> dispatchers;  ///< The addresses by which nodes reach them.
    std::vector<std::string> admins;
    std::optional<std::filesystem::path> grid_security;  ///< Setting it enables the grid protocols.
    std::uint16_t https_port = default_https_port;
    std::optional<std::uint16_t> gram_port;  ///< Setting it also enables GRAM5.
    /// The status page's port on loopback. If it is unset, the default port is used, or else any free one.
    std::optional<std::uint16_t> page_port;
    std::optional<Address> monitoring;  ///< Where /metrics, /health and /ready are served in plain HTTP.
};

/// Limits that apply to each user separately.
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
    int max_losses = RetryBudgets{}.losses;
    std::int64_t captured_output = mebibyte;
    std::int64_t overflow_output = 16 * gibibyte;
    std::optional<std::int64_t> local_memory;
    std::optional<Duration> local_time_limit;
    Duration file_patience = std::chrono::seconds{10};
    Duration quarantine = std::chrono::minutes{10};
    /// How long a job is kept after it ends. If it is absent, jobs are kept for ever.
    std::optional<Duration> keep_jobs = std::chrono::days{90};
    std::optional<Duration> keep_audit = std::chrono::days{400};
    /// After this time, past use counts half as much for the fair share.
    Duration share_half_life = std::chrono::days{1};
    GridSettings grid;
    UserLimits limits;
    std::vector<SiteDefinition> sites;
    ServiceSettings service;
};

/// Reads the settings of personal mode, or returns the defaults if there is no such file. An error names its
/// line.
[[nodiscard]] Settings read_settings(const std::filesystem::path& file);
[[nodiscard]] Settings read_site_settings(const std::filesystem::path& file);

}  // namespace htcgrid
