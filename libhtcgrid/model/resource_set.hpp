// What a node has, what its tasks use, and whether one more task has room.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include <htcgrid/task.hpp>

#include "libhtcgrid/model/amounts.hpp"

namespace htcgrid {

/// Amounts of a node's resources. Every task has cores and memory, so these two are members and cost the
/// dispatcher no lookup. GPUs are one of the named resources.
struct ResourceSet {
    int cores = 0;
    std::int64_t memory = 0;
    Amounts named{};

    void add(const ResourceSet& other, int times);
    ResourceSet& operator+=(const ResourceSet& other);
    ResourceSet& operator-=(const ResourceSet& other);
    /// Raises each amount to at least the other's.
    void raise_to(const ResourceSet& other);
    friend bool operator==(const ResourceSet&, const ResourceSet&) = default;
};

/// The request's named resources, with its GPUs among them.
[[nodiscard]] Amounts amounts_of(const Resources& request);
/// This is the inverse of `amounts_of`.
void set_amounts(Resources& request, const Amounts& amounts);
[[nodiscard]] bool needs_devices(const Resources& request);

/// Throws if the request's named resources, GPUs or ranks are malformed.
void check_amounts(const Resources& request);
/// Throws if a node cannot offer these amounts.
void check_offered(const Amounts& amounts);

/// Returns how much of the node one task occupies.
[[nodiscard]] ResourceSet footprint(const Resources& request, const ResourceSet& node);

/// How much of each of a node's GPUs is in use. A fraction must come from a single device, so the sum over
/// the node does not tell whether a task has room.
class DeviceUse {
public:
    /// Returns the positions of the devices that the task should get, or nothing if it has no room. A
    /// fraction goes to the fullest device that can take it, which keeps whole devices free.
    [[nodiscard]] std::optional<std::vector<int>> find(const ResourceSet& needed,
                                                       const ResourceSet& node) const;
    /// Takes the devices that `find` gives, and returns them. There are none if the task has no room.
    std::vector<int> take(const ResourceSet& needed, const ResourceSet& node);
    /// Counts the task on these devices, or with `times` of -1 gives them back.
    void add(const ResourceSet& needed, std::span<const int> devices, int times);

private:
    std::vector<Amount> used_;
};

/// Why a task does not fit a node. A later value means that the task comes closer to fitting.
enum class Obstacle { group, site, nodes, named, memory, cores, time };

/// A resource of which a node has too little.
struct Shortage {
    Obstacle kind = Obstacle::cores;
    std::string name{};  ///< It is set if the resource is a named one.
    friend auto operator<=>(const Shortage&, const Shortage&) = default;
};

[[nodiscard]] std::optional<Shortage> shortage(const ResourceSet& needed, const ResourceSet& node,
                                               const ResourceSet& used = {}, const DeviceUse& devices = {});

/// How many tasks of that size have room in what is free.
[[nodiscard]] std::int64_t tasks_that_fit(const ResourceSet& size, const ResourceSet& free);

}  // namespace htcgrid
