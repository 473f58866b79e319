// What `htcgrid cluster` prints.
#pragma once

#include <htcgrid/status.hpp>

namespace htcgrid {

struct ClusterInfo {
    JobId id{};
    std::string recipe;
    std::string site;
    int nodes = 1;
    bool is_ready = false;
    std::optional<Duration> time_left;
    std::map<std::string, std::string> environment;  ///< The variables that clients need, once it is ready.
};

struct ClusterList {
    std::vector<ClusterInfo> clusters;
};

}  // namespace htcgrid
