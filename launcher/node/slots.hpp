#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "libhtcgrid/model/fit.hpp"

namespace htcgrid::node {

struct NodeResources {
    int slots = 1;
    std::vector<int> cpus;  ///< If there are more slots than CPUs, the slots share them.
    std::int64_t memory = 0;
    std::vector<std::string> gpus;

    [[nodiscard]] Capacity capacity() const { return {slots, memory, static_cast<int>(gpus.size())}; }
};

/// The resources that are reserved for one running task.
struct Allotment {
    std::vector<int> slots;
    std::vector<int> gpus;  ///< Positions in NodeResources::gpus.
    std::int64_t memory = 0;
};

class Slots {
public:
    explicit Slots(const Capacity& node);

    [[nodiscard]] bool has_room(const Capacity& needed) const;
    [[nodiscard]] std::optional<Allotment> take(const Capacity& needed);
    void give_back(const Allotment& allotment);

private:
    std::set<int> free_slots_;
    std::set<int> free_gpus_;
    std::int64_t free_memory_;
};

}  // namespace htcgrid::node
