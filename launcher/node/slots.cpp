#include "launcher/node/slots.hpp"

namespace htcgrid::node {
namespace {

std::vector<int> take_lowest(std::set<int>& free, int count) {
    std::vector<int> taken;
    while (std::ssize(taken) < count) taken.push_back(free.extract(free.begin()).value());
    return taken;
}

}  // namespace

Slots::Slots(const Capacity& node) : free_memory_{node.memory} {
    for (int slot = 0; slot < node.cores; ++slot) free_slots_.insert(slot);
    for (int gpu = 0; gpu < node.gpus; ++gpu) free_gpus_.insert(gpu);
}

bool Slots::has_room(const Capacity& needed) const {
    const Capacity free{static_cast<int>(free_slots_.size()), free_memory_,
                        static_cast<int>(free_gpus_.size())};
    return !shortage(needed, free);
}

std::optional<Allotment> Slots::take(const Capacity& needed) {
    if (!has_room(needed)) return std::nullopt;
    free_memory_ -= needed.memory;
    return Allotment{take_lowest(free_slots_, needed.cores), take_lowest(free_gpus_, needed.gpus),
                     needed.memory};
}

void Slots::give_back(const Allotment& allotment) {
    free_slots_.insert(allotment.slots.begin(), allotment.slots.end());
    free_gpus_.insert(allotment.gpus.begin(), allotment.gpus.end());
    free_memory_ += allotment.memory;
}

}  // namespace htcgrid::node
