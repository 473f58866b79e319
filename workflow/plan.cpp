#include "workflow/plan.hpp"

#include <algorithm>
#include <bit>
#include <tuple>

#include "libhtcgrid/model/fail.hpp"
#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/site.hpp"
#include "libhtcgrid/model/units.hpp"

namespace htcgrid::workflow {
namespace {

/// Each lane costs the dispatcher a little in every round.
constexpr std::size_t few_lanes = 100;

enum class Grain { needs_and_priority, needs, rough_needs };

using LaneKey = std::tuple<std::string, int, std::int64_t, int, std::int64_t, int, bool>;
using Lanes = std::vector<std::vector<int>>;

/// A category with a limit is one lane, whatever its nodes need.
LaneKey key_of(const PlannedNode& node, const Outline& outline, Grain grain) {
    if (outline.most_running.contains(node.category)) return {node.category, 0, 0, 0, 0, 0, false};
    const auto size = [&](std::int64_t amount) -> std::int64_t {
        return grain == Grain::rough_needs
                   ? static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(amount)))
                   : amount;
    };
    const wire::Share& share = node.share;
    return {"",
            share.cpus(),
            size(share.memory()),
            share.gpus(),
            size(share.time_limit_ms()),
            grain == Grain::needs_and_priority ? node.priority : 0,
            node.travels};
}

Lanes lanes_by(const Outline& outline, Grain grain) {
    Lanes lanes;
    std::map<LaneKey, std::size_t> positions;
    for (int node = 0; node < std::ssize(outline.nodes); ++node) {
        const auto [entry, is_new] =
            positions.try_emplace(key_of(outline.nodes[node], outline, grain), lanes.size());
        if (is_new) lanes.emplace_back();
        lanes[entry->second].push_back(node);
    }
    return lanes;
}

Lanes choose_lanes(const Outline& outline) {
    const std::size_t most = few_lanes + outline.most_running.size();
    Lanes lanes = lanes_by(outline, Grain::needs);
    if (lanes.size() == 1) return lanes;
    if (lanes.size() > most) return lanes_by(outline, Grain::rough_needs);
    Lanes finer = lanes_by(outline, Grain::needs_and_priority);
    return finer.size() <= most ? finer : lanes;
}

void widen(wire::Share& share, const wire::Share& other) {
    share.set_cpus(std::max(share.cpus(), other.cpus()));
    share.set_memory(std::max(share.memory(), other.memory()));
    share.set_gpus(std::max(share.gpus(), other.gpus()));
    const bool has_limit = share.time_limit_ms() > 0 && other.time_limit_ms() > 0;
    share.set_time_limit_ms(has_limit ? std::max(share.time_limit_ms(), other.time_limit_ms()) : 0);
}

}  // namespace

wire::Plan arrange(Outline outline) {
    wire::Plan plan;
    std::vector<TaskIndex> indices(outline.nodes.size());
    for (std::vector<int>& members : choose_lanes(outline)) {
        std::ranges::stable_sort(members, std::greater{},
                                 [&](int node) { return outline.nodes[node].priority; });
        const PlannedNode& first = outline.nodes[members.front()];
        wire::Plan::Lane& lane = *plan.add_lanes();
        lane.set_tasks(static_cast<int>(members.size()));
        lane.set_priority(first.priority);
        *lane.mutable_share() = first.share;
        if (const auto limit = outline.most_running.find(first.category); limit != outline.most_running.end())
            lane.set_max_running(limit->second);
        if (std::ranges::all_of(members, [&](int node) { return outline.nodes[node].travels; }))
            lane.set_site(local_site);
        for (const int member : members) {
            PlannedNode& node = outline.nodes[member];
            widen(*lane.mutable_share(), node.share);
            wire::Plan::Task& task = *plan.add_tasks();
            task.set_name(std::move(node.name));
            task.set_version(std::move(node.version));
            *task.mutable_step() = std::move(node.step);
            indices[member] = plan.tasks_size();
        }
    }
    for (const auto& [parent, child] : outline.edges) {
        plan.add_parents(indices[parent]);
        plan.add_children(indices[child]);
    }
    if (outline.final_node) plan.set_final_index(indices[*outline.final_node]);
    return plan;
}

std::string encode(const wire::Plan& plan) {
    if (const auto size = static_cast<std::int64_t>(plan.ByteSizeLong()); size > limits::plan_bytes) {
        fail(ErrorKind::too_large,
             "the workflow's description takes {}, and the limit is {}: split it into sub-DAGs",
             format_size(size), format_size(limits::plan_bytes));
    }
    return plan.SerializeAsString();
}

wire::Share share_of(const Resources& needs) {
    wire::Share share;
    share.set_cpus(needs.cpus);
    share.set_memory(needs.memory);
    share.set_gpus(needs.gpus);
    share.set_time_limit_ms(in_milliseconds(needs.time));
    return share;
}

}  // namespace htcgrid::workflow
