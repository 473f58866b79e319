// A gang is tasks that start together or not at all: the components of a coupled job, or the subjobs of a
// multijob. Each has an allocation of its own. While the gang gathers, those get no task. It starts when all
// are running, and is given up as a whole if that takes too long or too many tries, or if one member fails.
#pragma once

#include "libhtcgrid/model/outlook.hpp"

namespace htcgrid {

enum class GangId : std::int64_t {};
enum class GangState { gathering, started, ended };

template <>
struct Names<GangState> {
    static constexpr std::array words{"gathering", "started", "ended"};
};

/// On what terms a gang gathers.
struct Coupling {
    Duration timeout =
        std::chrono::hours{1};  ///< From its begin time, or from when a member first could run.
    int tries = 3;              ///< It is given up when so many allocations have failed.
    std::optional<Timestamp> begin;
};

void validate(const Coupling& coupling);
void check_reservation(std::string_view name);

/// A member's allocation, which is running.
struct Seat {
    std::string site;
    std::string contact;  ///< HOST:PORT
};

struct GangMember {
    Demand demand;
    JobId job{};
    TaskIndex task = 1;
    std::string name;
    int processes = 1;
    std::string reservation;
    TaskState state = TaskState::ready;
    bool is_active = true;  ///< Its job wants an allocation, if only to stage files in.
    std::optional<Seat> seat;
};

struct Gang {
    GangId id{};
    GangState state = GangState::gathering;
    Coupling coupling;
    Duration begins_in{};
    std::optional<Duration> gathering_for;
    std::string note;  ///< Why it was given up.
    std::vector<GangMember> members;
};

/// Has the planner replace an allocation that has grown too short for a member with no time limit.
void expect_long_runs(std::span<const Gang> gangs, std::span<Need> needs);

enum class GangStep { none, start_clock, stop_clock, start, finish, cancel, fail };

struct GangDecision {
    GangStep step = GangStep::none;
    std::string note;
};

[[nodiscard]] GangDecision decide(const Gang& gang, const Estate& estate);

/// What a gang that is gathering still waits for.
[[nodiscard]] std::string describe_gathering(const Gang& gang, const Estate& estate);

/// What a member is told of itself and the others, as the gang starts.
[[nodiscard]] std::map<std::string, std::string> peer_variables(const Gang& gang, const GangMember& member);

}  // namespace htcgrid
