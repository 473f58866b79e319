// A gang is a set of tasks that start together or not at all: the components of a coupled job, or the subjobs
// of a multijob. Each member has an allocation of its own, which gets no task while the gang is gathering.
// The gang starts when all allocations are running. It is given up as a whole if that takes too long or too
// many tries, or if one member fails.
#pragma once

#include "libhtcgrid/model/site_snapshot.hpp"

namespace htcgrid {

enum class GangId : std::int64_t {};
enum class GangState { gathering, started, ended };

template <>
struct Names<GangState> {
    static constexpr std::array words{"gathering", "started", "ended"};
};

void validate(const GangOptions& coupling);
void check_reservation(std::string_view name);

/// The running allocation of one member.
struct MemberAllocation {
    std::string site;
    std::string contact;  ///< The address for its peers, as HOST:PORT.
};

struct GangMember {
    Demand demand;
    JobId job{};
    TaskIndex task = 1;
    std::string name;
    int processes = 1;
    TaskState state = TaskState::ready;
    bool is_active = true;  ///< Whether its job wants an allocation, even if only to stage files in.
    std::optional<MemberAllocation> allocation;
};

struct Gang {
    GangId id{};
    GangState state = GangState::gathering;
    GangOptions coupling;
    Duration begins_in{};
    std::optional<Duration> gathering_for;
    std::string note;  ///< Why the gang was given up.
    std::vector<GangMember> members;
};

/// Marks gathering members that have no time limit as long tasks, so that the planner replaces an allocation
/// with too little time left for them.
void expect_long_runs(std::span<const Gang> gangs, std::span<CapacityNeed> needs);

enum class GangStep { none, start_clock, stop_clock, start, finish, cancel, fail };

struct GangDecision {
    GangStep step = GangStep::none;
    std::string note;
};

[[nodiscard]] GangDecision decide(const Gang& gang, const SiteSnapshot& snapshot);

/// Says what a gathering gang still waits for.
[[nodiscard]] std::string describe_gathering(const Gang& gang, const SiteSnapshot& snapshot);

/// Returns the environment variables that describe a member and its peers when the gang starts.
[[nodiscard]] std::map<std::string, std::string> peer_variables(const Gang& gang, const GangMember& member);

}  // namespace htcgrid
