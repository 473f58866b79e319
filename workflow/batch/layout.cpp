#include "workflow/batch/layout.hpp"

#include <algorithm>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::workflow {
namespace {

std::int64_t divided_up(std::int64_t amount, std::int64_t parts) {
    return (amount + parts - 1) / parts;
}

int as_count(std::int64_t count) {
    if (count > limits::nodes)
        refuse("it asks for {} ranks, cores or GPUs, and the limit is {}", with_commas(count),
               with_commas(limits::nodes));
    return static_cast<int>(count);
}

/// An amount that no node has is cut off here, and refused when the job is submitted.
std::int64_t memory_for(std::int64_t count, std::int64_t each) {
    return count == 0 ? 0 : std::min(each, limits::node_memory / count) * count;
}

std::int64_t ranks_that_fit(const LayoutRequest& request, const ResourceSet& node) {
    if (request.ranks_per_node) return *request.ranks_per_node;
    std::int64_t ranks = limits::nodes;
    const auto limit_by = [&](std::int64_t offered, std::int64_t needed) {
        if (offered > 0 && needed > 0) ranks = std::clamp<std::int64_t>(offered / needed, 1, ranks);
    };
    limit_by(node.named[gpu_resource] / whole_amount, request.devices_per_rank);
    limit_by(node.memory, request.memory_per_rank);
    if (request.overcommits) return ranks;
    limit_by(node.cores, request.cpus_per_rank);
    limit_by(node.memory, memory_for(request.cpus_per_rank, request.memory_per_cpu));
    return ranks;
}

int count_nodes(const LayoutRequest& request, const ResourceSet& node) {
    std::int64_t nodes = std::min(request.least_nodes, request.ranks.value_or(limits::nodes));
    if (request.ranks) nodes = std::max(nodes, divided_up(*request.ranks, ranks_that_fit(request, node)));
    if (const std::int64_t devices = node.named[gpu_resource] / whole_amount; devices > 0)
        nodes = std::max(nodes, divided_up(request.devices, devices));
    return std::min(
        {as_count(nodes), request.most_nodes.value_or(limits::nodes), request.ranks.value_or(limits::nodes)});
}

}  // namespace

RankLayout lay_out(const LayoutRequest& request, const ResourceSet& node) {
    const std::int64_t nodes = count_nodes(request, node);
    const std::int64_t ranks = request.ranks.value_or(as_count(nodes * request.ranks_per_node.value_or(1)));
    const std::int64_t ranks_per_node = request.ranks_per_node.value_or(as_count(divided_up(ranks, nodes)));
    if (ranks > nodes * ranks_per_node)
        refuse("{} do not fit on {} with {} each", count_of(ranks, "rank"), count_of(nodes, "node"),
               ranks_per_node);
    const std::int64_t devices =
        as_count(std::max<std::int64_t>({request.devices_per_node, divided_up(request.devices, nodes),
                                         ranks_per_node * request.devices_per_rank}));
    const int cpus =
        as_count(std::max<std::int64_t>({(request.overcommits ? 1 : ranks_per_node) * request.cpus_per_rank,
                                         request.cpus_per_node, devices * request.cpus_per_device}));
    return {.nodes = as_count(nodes),
            .ranks = as_count(ranks),
            .ranks_per_node = as_count(ranks_per_node),
            .cpus = cpus,
            .devices = as_count(devices),
            .memory = std::max(
                {request.memory_per_node, divided_up(std::min(request.memory, limits::node_memory), nodes),
                 memory_for(ranks_per_node, request.memory_per_rank),
                 memory_for(cpus, request.memory_per_cpu), memory_for(devices, request.memory_per_device)})};
}

}  // namespace htcgrid::workflow
