#include "launcher/node/slots.hpp"

namespace htcgrid::node {

ResourceSet NodeResources::capacity() const {
    ResourceSet node{slots, memory, named};
    node.named.set(gpu_resource, std::ssize(devices) * whole_amount);
    return node;
}

Slots::Slots(const ResourceSet& node) : node_{node} {
    for (int slot = 0; slot < node.cores; ++slot) free_slots_.insert(slot);
}

bool Slots::has_room(const ResourceSet& needed) const {
    return !shortage(needed, node_, used_, devices_);
}

std::optional<Allotment> Slots::take(const ResourceSet& needed) {
    if (!has_room(needed)) return std::nullopt;
    used_ += needed;
    Allotment allotment{.devices = devices_.take(needed, node_), .size = needed};
    while (std::ssize(allotment.slots) < needed.cores)
        allotment.slots.push_back(free_slots_.extract(free_slots_.begin()).value());
    return allotment;
}

void Slots::give_back(const Allotment& allotment) {
    free_slots_.insert(allotment.slots.begin(), allotment.slots.end());
    devices_.add(allotment.size, allotment.devices, -1);
    used_ -= allotment.size;
    if (allotment.is_lent) used_.cores += allotment.size.cores;
}

void Slots::set_lent(Allotment& allotment, bool is_lent) {
    if (allotment.is_lent == is_lent) return;
    allotment.is_lent = is_lent;
    used_.cores += is_lent ? -allotment.size.cores : allotment.size.cores;
    free_slots_.insert(allotment.slots.begin(), allotment.slots.end());
    allotment.slots.clear();
}

}  // namespace htcgrid::node
