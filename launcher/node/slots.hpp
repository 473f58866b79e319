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
    std::vector<std::string> devices;  ///< Its GPUs, as their maker's variable names them.
    Amounts named{};                   ///< Its other named resources.

    [[nodiscard]] ResourceSet capacity() const;
};

/// The resources that are reserved for one running task.
struct Allotment {
    std::vector<int> slots;
    std::vector<int> devices;  ///< Positions in NodeResources::devices.
    ResourceSet size;
    bool is_lent = false;  ///< Whether other tasks may use its cores for now.
};

class Slots {
public:
    explicit Slots(const ResourceSet& node);

    [[nodiscard]] bool has_room(const ResourceSet& needed) const;
    [[nodiscard]] std::optional<Allotment> take(const ResourceSet& needed);
    void give_back(const Allotment& allotment);
    /// Cores are taken back at once, so the node may be overfull until the tasks that have borrowed them end.
    void set_lent(Allotment& allotment, bool is_lent);

private:
    ResourceSet node_;
    ResourceSet used_;
    DeviceUse devices_;
    std::set<int> free_slots_;
};

}  // namespace htcgrid::node
