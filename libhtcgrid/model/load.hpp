// How busy the gateway is. Anybody may see this, so it names no user and no job.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <htcgrid/status.hpp>

#include "libhtcgrid/model/fit.hpp"
#include "libhtcgrid/model/health.hpp"

namespace htcgrid {

/// The queue of jobs that name no site. Its figures are those of the whole gateway.
inline constexpr std::string_view default_queue = "default";

struct SlotCounts {
    int total = 0;
    int busy = 0;
    int free = 0;
};

/// A draining queue starts no tasks, and a closed one takes no jobs.
enum class ServingState { production, draining, closed };

template <>
struct Names<ServingState> {
    static constexpr std::array words{"production", "draining", "closed"};
};

/// The tasks of the project that the mapping rules give to a virtual organisation.
struct OrganisationLoad {
    std::string name;
    std::int64_t running = 0;
    std::int64_t waiting = 0;
    std::int64_t blocked = 0;
};

struct QueueLoad {
    std::string name;
    SlotCounts slots;
    double utilisation = 0;
    int running_partitions = 0;
    int queued_partitions = 0;
    std::int64_t running = 0;                ///< How many tasks are running.
    std::int64_t waiting = 0;                ///< How many tasks wait for a slot.
    std::int64_t blocked = 0;                ///< How many tasks are held, or wait for parents.
    std::optional<Duration> estimated_wait;  ///< It is absent if there are no slots.
    std::optional<Duration> time_limit;
    ResourceSet node;  ///< The size of the largest node.
    ServingState serving = ServingState::production;
    std::vector<OrganisationLoad> organisations{};
};

/// How a grid information system identifies this gateway.
struct GatewayListing {
    std::string host;
    int port = 0;
    std::string site;
    std::vector<std::string> vos;
    std::optional<int> gatekeeper_port{};  ///< It is set if that protocol is served too.
};

struct Load {
    GatewayListing listing;
    std::string version;
    std::string platform;  ///< The platform as uname reports it.
    bool is_up = true;     ///< Whether the gateway answers and has no outage.
    Timestamp at;
    std::vector<QueueLoad> queues;
    std::vector<Outage> outages;
};

/// The unfinished tasks that ask for one site, and those that run there.
struct SiteWork {
    std::string site;  ///< It is empty for tasks that may run at any site.
    std::int64_t ready = 0;
    std::int64_t blocked = 0;
    std::int64_t ready_cores = 0;
    Duration ready_core_time{};
    std::int64_t running = 0;
};

}  // namespace htcgrid
