// The progress of a campaign. Its director keeps the report in a file, and sends it to the gateway for
// `htcgrid why` and the web page.
#pragma once

#include <htcgrid/status.hpp>

#include "libhtcgrid/base/names.hpp"

namespace htcgrid {

enum class LegState { starting, running, saved, failed };

template <>
struct Names<LegState> {
    static constexpr std::array words{"starting", "running", "saved", "failed"};
};

/// Where one component runs during a leg.
struct LegPlace {
    std::string component;
    std::string site;
    int processes = 1;
    JobId job{};  ///< The job that holds the allocation.
};

/// One run of all components, from one set of restart files to the next.
struct Leg {
    int number = 0;
    LegState state = LegState::starting;
    Timestamp started;
    Timestamp stops;  ///< The latest time at which its components are asked to stop.
    std::optional<Timestamp> ended;
    /// The campaign's progress when the leg began. `reached` is its progress at the end.
    double from = 0;
    std::optional<double> reached;
    std::vector<LegPlace> places;
    std::string note;  ///< Why the leg failed.
};

/// A scheduler queue in which the campaign asks for allocations.
struct CampaignQueue {
    std::string site;
    int processors = 0;
    std::optional<JobId> job;  ///< The campaign's latest job at this site.
    bool is_running = false;
    std::string problem;
};

struct CampaignReport {
    std::string id;
    JobId job{};  ///< The job of the campaign's latest director.
    std::string note;
    std::string unit;
    double progress = 0;
    double goal = 0;
    int failures = 0;  ///< How many legs have failed in a row.
    std::vector<CampaignQueue> queues;
    std::vector<Leg> legs;
};

}  // namespace htcgrid
