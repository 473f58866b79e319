// Reads a campaign's TOML file. docs/clusters/campaigns.md describes each key.
#pragma once

#include "workflow/coupled/description.hpp"

namespace htcgrid::workflow::campaign {

/// The checksums of the restart files, in a component's directory in the archive and at a site.
inline constexpr const char* sums_file = "SHA256SUMS";

inline constexpr int max_queues = 16;

/// What a campaign must know of a component, beyond how to start it.
struct ComponentSettings {
    std::map<int, Duration> scaling;  ///< The time for one unit of progress, by the number of processes.
    std::vector<int> sizes;           ///< The allowed numbers of processes, in ascending order.
    std::vector<std::string> restart;
    std::string progress;  ///< The file that holds its progress, if any. It is also listed in `restart`.
    std::string signal;    ///< The name of the signal that asks it to stop, or empty for none.
    std::string stop;      ///< A command that asks it to stop.
};

struct SchedulerQueue {
    std::string site;
    int processors = 0;
    std::string directory;
};

struct Campaign {
    std::string name;
    std::string project;
    std::string unit = "step";
    double from = 0;
    double goal = 0;
    Duration grace = std::chrono::minutes{5};
    Duration change = std::chrono::minutes{5};
    Duration patience = std::chrono::minutes{10};
    std::optional<Duration> save_every;
    int keep = 3;
    int tries = 5;
    std::vector<SchedulerQueue> queues;
    std::vector<Component> components;        ///< They are sorted by name.
    std::vector<ComponentSettings> settings;  ///< There is one for each component.
    std::vector<Connection> connections;
};

/// `file` is used only in error messages.
[[nodiscard]] Campaign read_campaign(std::string_view content, const fs::path& file);

/// Returns the number at the start of the text, if there is one.
[[nodiscard]] std::optional<double> leading_number(std::string_view text);

}  // namespace htcgrid::workflow::campaign
