#include "libhtcgrid/model/gang.hpp"

#include <algorithm>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/network.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/base/url.hpp"

namespace htcgrid {
namespace {

/// A member with no time limit is assumed to run long, so it needs half of an allocation's time.
void expect_long_run(Demand& demand) {
    demand.usual_time = limits::time;
}

bool can_start_in(const PartitionInfo& partition, Demand demand) {
    if (partition.group.queue != demand.queue || partition.state != PartitionState::running ||
        partition.open_nodes.empty())
        return false;
    Offer offer{partition.site, partition.group,        partition.largest_node,
                std::nullopt,   demand.resources.nodes, partition.time_limit};
    if (partition.time_left) offer.longest_task = *partition.time_left - 2 * end_margin;
    expect_long_run(demand);
    return !obstacle(demand, offer);
}

const GangMember* first_unready_member(const Gang& gang, const SiteSnapshot& snapshot) {
    const auto unready = std::ranges::find_if_not(gang.members, [&](const GangMember& member) {
        const auto suits = [&](const PartitionInfo& one) { return can_start_in(one, member.demand); };
        return member.state == TaskState::ready && member.allocation &&
               std::ranges::any_of(snapshot.partitions, suits);
    });
    return unready == gang.members.end() ? nullptr : &*unready;
}

std::optional<GangDecision> decide_if_member_ended(const Gang& gang) {
    for (const TaskState state : {TaskState::failed, TaskState::cancelled}) {
        const auto member = std::ranges::find(gang.members, state, &GangMember::state);
        if (member == gang.members.end()) continue;
        if (state == TaskState::failed) return GangDecision{GangStep::fail, quote(member->name) + " failed"};
        return GangDecision{GangStep::cancel, quote(member->name) + " was cancelled"};
    }
    const auto is_done = [](const GangMember& member) { return member.state == TaskState::done; };
    return std::ranges::all_of(gang.members, is_done) ? std::optional{GangDecision{GangStep::finish}}
                                                      : std::nullopt;
}

std::optional<std::string> too_many_failures(const Gang& gang, const SiteSnapshot& snapshot) {
    int failures = 0;
    std::string latest;
    for (const SubmitBackoff& backoff : snapshot.backoffs) {
        const auto member = std::ranges::find(gang.members, backoff.queue,
                                              [](const GangMember& one) { return one.demand.queue; });
        if (member == gang.members.end()) continue;
        failures += backoff.failures_in_a_row;
        if (latest.empty())
            latest = fmt::format("the last for {} at site {}: {}", quote(member->name), quote(backoff.site),
                                 backoff.note);
    }
    if (failures < gang.coupling.tries) return std::nullopt;
    return fmt::format("{} failed, {}", count_of(failures, "allocation"), latest);
}

}  // namespace

void validate(const GangOptions& coupling) {
    if (coupling.timeout < std::chrono::seconds{1} || coupling.timeout > limits::time)
        refuse("the timeout of a joint start must be between 1s and {} days", limits::time.count());
    if (coupling.tries < 1 || coupling.tries > limits::retries)
        refuse("tries must be a number from 1 to {}", with_commas(limits::retries));
    constexpr std::chrono::sys_days latest{std::chrono::year{3000} / 1 / 1};
    if (coupling.begin && (*coupling.begin < Timestamp{} || *coupling.begin > latest))
        refuse("the begin time of a joint start must be between the years 1970 and 3000");
}

void check_reservation(std::string_view name) {
    if (name.starts_with('-') || std::ssize(name) > limits::label_bytes || !is_alphanumeric(name, ".-_@"))
        refuse("a reservation's name is letters, digits and . - _ @, and {} is not", quote(name));
}

void expect_long_runs(std::span<const Gang> gangs, std::span<CapacityNeed> needs) {
    for (const Gang& gang : gangs) {
        if (gang.state != GangState::gathering) continue;
        for (CapacityNeed& need : needs) {
            const auto is_same_queue = [&](const GangMember& one) {
                return one.demand.queue == need.demand.queue;
            };
            if (std::ranges::any_of(gang.members, is_same_queue)) expect_long_run(need.demand);
        }
    }
}

GangDecision decide(const Gang& gang, const SiteSnapshot& snapshot) {
    if (auto decision = decide_if_member_ended(gang)) return *decision;
    if (gang.state == GangState::started) {
        // A member that has lost its allocation would otherwise start again, without the others.
        for (const GangMember& member : gang.members) {
            if (member.state < TaskState::running && !member.allocation)
                return {GangStep::fail, quote(member.name) + " lost its allocation"};
        }
        return {};
    }
    if (gang.begins_in == Duration{} && first_unready_member(gang, snapshot) == nullptr)
        return {GangStep::start};
    if (auto note = too_many_failures(gang, snapshot)) return {GangStep::fail, std::move(*note)};
    const bool is_active = std::ranges::any_of(gang.members, &GangMember::is_active);
    if (is_active != gang.gathering_for.has_value())
        return {is_active ? GangStep::start_clock : GangStep::stop_clock};
    if (gang.gathering_for < gang.coupling.timeout) return {};
    return {GangStep::fail,
            fmt::format("its timeout of {} ran out while {}", format_duration(gang.coupling.timeout),
                        describe_gathering(gang, snapshot))};
}

std::string describe_gathering(const Gang& gang, const SiteSnapshot& snapshot) {
    if (gang.begins_in > Duration{})
        return "its begin time is " +
               format_duration(std::chrono::ceil<std::chrono::seconds>(gang.begins_in)) + " away";
    const GangMember* const unready = first_unready_member(gang, snapshot);
    if (unready == nullptr) return "all its allocations are running, and it is about to start";
    if (unready->state == TaskState::held) return quote(unready->name) + " is held";
    if (unready->state != TaskState::ready && (unready->allocation || !unready->is_active))
        return quote(unready->name) + " is not ready";
    return fmt::format(
        "{} has no allocation: {}", quote(unready->name),
        explain_partition_supply(unready->demand, snapshot).value_or("one is about to be ordered"));
}

std::map<std::string, std::string> peer_variables(const Gang& gang, const GangMember& member) {
    std::map<std::string, std::string> variables{{"HTCGRID_COMPONENT", member.name}, {"HTCGRID_PEERS", ""}};
    for (const GangMember& other : gang.members) {
        const MemberAllocation allocation = other.allocation.value_or(MemberAllocation{});
        const Address contact = try_parse_address(allocation.contact).value_or(Address{allocation.contact});
        const std::map<std::string, std::string> facts{
            {"HOST", contact.host},
            {"PORT", contact.port == 0 ? "" : std::to_string(contact.port)},
            {"PROCESSES", std::to_string(other.processes)},
            {"SITE", allocation.site}};
        for (const auto& [fact, value] : facts) {
            variables[fmt::format("HTCGRID_{}_{}", fact, other.name)] = value;
            if (&other == &member) variables["HTCGRID_" + fact] = value;
        }
        std::string& peers = variables["HTCGRID_PEERS"];
        if (&other != &member) peers += (peers.empty() ? "" : " ") + other.name;
    }
    return variables;
}

}  // namespace htcgrid
