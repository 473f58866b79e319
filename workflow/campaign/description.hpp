// The file of a campaign. docs/campaigns.md has each key.
#pragma once

#include "workflow/coupled/description.hpp"

namespace htcgrid::workflow::campaign {

/// In a component's directory, here and at a site.
inline constexpr const char* sums_file = "SHA256SUMS";

inline constexpr int most_queues = 16;

/// What a campaign must know of a component, beyond how to start it.
struct Habits {
    std::map<int, Duration> scaling;  ///< The time for one unit of progress, by the number of processes.
    std::vector<int> sizes;           ///< In order.
    std::vector<std::string> restart;
    std::string progress;  ///< The file in which it tells that, if it does. It is among `restart`.
    std::string signal;    ///< That asks it to stop, by name. Empty for none.
    std::string stop;      ///< A command that does.
};

struct Queue {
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
    std::vector<Queue> queues;
    std::vector<Component> components;  ///< By name.
    std::vector<Habits> habits;         ///< One for each.
    std::vector<Connection> connections;
};

/// `file` is for messages.
[[nodiscard]] Campaign read_campaign(std::string_view content, const fs::path& file);

/// The number at the start of the text, if there is one.
[[nodiscard]] std::optional<double> leading_number(std::string_view text);

}  // namespace htcgrid::workflow::campaign
