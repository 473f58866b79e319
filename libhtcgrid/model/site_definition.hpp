// A queue of a batch scheduler, as its user or administrator describes it. docs/clusters/sites.md has each
// setting.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "libhtcgrid/base/names.hpp"
#include "libhtcgrid/model/amounts.hpp"
#include "libhtcgrid/model/scheduler_options.hpp"
#include "libhtcgrid/model/schedulers.hpp"

namespace htcgrid {

/// A program in a site's catalogue.
struct InstalledProgram {
    std::string name;
    std::string version;
    std::string path;
    std::string setup;  ///< Commands for a login shell to run before the program.

    friend bool operator==(const InstalledProgram&, const InstalledProgram&) = default;
};

/// The names of the options that htcgrid may give a scheduler's submit command.
inline constexpr std::string_view submit_option_names =
    "id check rerun shell nodes tasks cores exclusive memory gpus disk time output survive files queue "
    "project qos "
    "constraint reservation begin name";

/// An absent setting is asked of the scheduler, or has no limit.
struct SiteDefinition {
    std::string name;
    std::optional<Scheduler> scheduler;
    std::string queue;
    std::string project;
    bool is_shared = false;

    int nodes = 1;
    std::optional<int> cores;
    std::optional<std::int64_t> memory;
    int gpus = 0;
    std::optional<Duration> time;

    int max_partitions = 10;
    std::optional<int> max_per_user;
    std::optional<int> max_nodes;
    std::optional<double> core_hours;
    Duration idle = std::chrono::minutes{1};
    std::optional<Duration> fill;

    std::vector<std::string> environment;
    std::vector<std::string> arguments;
    std::string setup;
    std::string starter;
    std::string parallel_environment = "mpi";
    std::string directory;
    std::string address;
    Duration poll = std::chrono::seconds{30};
    Duration patience = std::chrono::minutes{1};

    std::string ssh;  ///< The [USER@]HOST of its front end, if the site is remote.
    std::vector<std::string> ssh_arguments;
    std::string front;
    std::string architecture;
    std::optional<std::int64_t> bandwidth;  ///< It is in bytes per second.
    std::string mpiexec = "mpiexec";
    std::vector<InstalledProgram> programs;
    Amounts resources;  ///< The named resources that each node offers, apart from GPUs.

    std::string qos{};
    std::string constraint{};
    std::string reservation{};
    bool takes_whole_nodes = false;
    std::vector<std::string> omitted{};  ///< The names of our options that the scheduler is not to get.

    [[nodiscard]] bool omits(std::string_view option) const;
    /// Returns the first of these options that the site's scheduler cannot be given, or "".
    [[nodiscard]] std::string_view unusable_option(const SchedulerOptions& options) const;

    /// The named resources of each node, with its GPUs among them.
    [[nodiscard]] Amounts offered() const;

    [[nodiscard]] const SchedulerTraits& traits() const { return traits_of(scheduler.value_or(Scheduler{})); }

    /// Whether its launchers reach the dispatcher through the ssh connection.
    [[nodiscard]] bool is_tunnelled() const { return !ssh.empty() && address.empty(); }

    friend bool operator==(const SiteDefinition&, const SiteDefinition&) = default;
};

/// One setting as text: a key of [site.NAME], and with hyphens an option of `htcgrid site add`.
struct SiteSetting {
    const char* key;
    const char* value_name;  ///< It is null for a switch, whose text is true or false.
    const char* help;
    /// Stores the text in the definition, or throws Error. For a list it appends an entry.
    void (*read)(SiteDefinition&, const std::string&);
    bool is_list = false;
};

[[nodiscard]] std::span<const SiteSetting> site_settings();

/// Returns a reader for each setting, by its key in a TOML table, which stores the value in that site.
[[nodiscard]] std::map<std::string, std::function<void(const std::string&)>> site_setting_readers(
    SiteDefinition& site);

void check_site_name(const std::string& name);
/// Throws, naming the setting, if it is out of range or the settings do not go together.
void validate(const SiteDefinition& site);
/// Throws if the site has a setting that is only for the other of personal mode and site mode.
void check_suits_mode(const SiteDefinition& site, bool is_site_mode);

}  // namespace htcgrid
