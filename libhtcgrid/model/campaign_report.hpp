// How far a campaign has come. Its director keeps this in a file, and tells the gateway, for `why` and the
// page.
#pragma once

#include <htcgrid/status.hpp>

#include "libhtcgrid/model/names.hpp"

namespace htcgrid {

/// The keys of the jobs that hold a campaign's allocations begin so.
inline constexpr std::string_view campaign_post_key = "campaign-post:";

enum class LegState { starting, running, saved, failed };

template <>
struct Names<LegState> {
    static constexpr std::array words{"starting", "running", "saved", "failed"};
};

struct LegPlace {
    std::string component;
    std::string site;
    int processes = 1;
    JobId job{};  ///< That holds the allocation.
};

/// One run of all components, from one set of restart files to the next.
struct Leg {
    int number = 0;
    LegState state = LegState::starting;
    Timestamp started;
    Timestamp stops;  ///< At the latest, its components are then asked to.
    std::optional<Timestamp> ended;
    double from = 0;
    std::optional<double> reached;
    std::vector<LegPlace> places;
    std::string note;  ///< Why it has failed.
};

struct CampaignQueue {
    std::string site;
    int processors = 0;
    std::optional<JobId> job;  ///< Its latest there.
    bool is_running = false;
    std::string problem;
};

struct CampaignReport {
    std::string id;
    JobId job{};  ///< Its latest director.
    std::string note;
    std::string unit;
    double progress = 0;
    double goal = 0;
    int failures = 0;  ///< Of legs, in a row.
    std::vector<CampaignQueue> queues;
    std::vector<Leg> legs;
};

}  // namespace htcgrid
