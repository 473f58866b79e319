#include "libhtcgrid/model/resource_set.hpp"

#include <algorithm>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"

namespace htcgrid {

const char* const gpu_resource = "gpus";

void ResourceSet::add(const ResourceSet& other, int times) {
    cores += times * other.cores;
    memory += times * other.memory;
    named.add(other.named, times);
}

ResourceSet& ResourceSet::operator+=(const ResourceSet& other) {
    add(other, 1);
    return *this;
}

ResourceSet& ResourceSet::operator-=(const ResourceSet& other) {
    add(other, -1);
    return *this;
}

void ResourceSet::raise_to(const ResourceSet& other) {
    cores = std::max(cores, other.cores);
    memory = std::max(memory, other.memory);
    for (const auto& [name, amount] : other.named) named.set(name, std::max(named[name], amount));
}

Amounts amounts_of(const Resources& request) {
    if (request.gpus == 0) return Amounts{request.named};
    std::map<std::string, double> all = request.named;
    all[gpu_resource] = request.gpus;
    return Amounts{all};
}

void set_amounts(Resources& request, const Amounts& amounts) {
    request.named = amounts.as_numbers();
    request.named.erase(gpu_resource);
    request.gpus = to_number(amounts[gpu_resource]);
}

bool needs_devices(const Resources& request) {
    return request.gpus > 0;
}

void check_amounts(const Resources& request) {
    for (const auto& entry : request.named) check_resource_name(entry.first);
    if (request.named.contains(gpu_resource)) refuse("the GPUs have a member of their own");
    const Amounts amounts = amounts_of(request);
    if (const Amount devices = amounts[gpu_resource]; devices > whole_amount && devices % whole_amount != 0)
        refuse("gpus must be a whole number, or a fraction of one GPU such as 0.25, not {}", request.gpus);
    if (request.ranks < 0 || (request.ranks > 0 && request.cpus % request.ranks != 0)) {
        refuse("the {} cores of a node cannot be divided evenly among {} ranks", request.cpus, request.ranks,
               Remedy{"make cpus a multiple of ranks"});
    }
}

void check_offered(const Amounts& amounts) {
    for (const auto& entry : amounts) check_resource_name(entry.first);
    check_name_count(std::ranges::distance(amounts));
    if (const Amount devices = amounts[gpu_resource];
        devices % whole_amount != 0 || devices > limits::slots * whole_amount)
        refuse("a node has a whole number of GPUs, up to {}", limits::slots);
}

ResourceSet footprint(const Resources& request, const ResourceSet& node) {
    const int cores = request.mode == NodeMode::co ? std::max(node.cores, request.cpus) : request.cpus;
    return {.cores = cores, .memory = request.memory, .named = amounts_of(request)};
}

std::optional<std::vector<int>> DeviceUse::find(const ResourceSet& needed, const ResourceSet& node) const {
    const Amount wanted = needed.named[gpu_resource];
    std::vector<int> devices;
    if (wanted == 0) return devices;
    const auto used = [&](int device) { return device < std::ssize(used_) ? used_[device] : 0; };
    for (int device = 0; device < node.named[gpu_resource] / whole_amount; ++device) {
        if (used(device) + std::min(wanted, whole_amount) <= whole_amount) devices.push_back(device);
    }
    const std::int64_t count = std::max<Amount>(wanted / whole_amount, 1);
    if (std::ssize(devices) < count) return std::nullopt;
    std::ranges::stable_sort(devices, std::greater{}, used);
    devices.resize(count);
    return devices;
}

std::vector<int> DeviceUse::take(const ResourceSet& needed, const ResourceSet& node) {
    std::vector<int> devices = find(needed, node).value_or(std::vector<int>{});
    add(needed, devices, 1);
    return devices;
}

void DeviceUse::add(const ResourceSet& needed, std::span<const int> devices, int times) {
    for (const int device : devices) {
        if (device >= std::ssize(used_)) used_.resize(device + 1);
        used_[device] += times * std::min(needed.named[gpu_resource], whole_amount);
    }
}

std::optional<Shortage> shortage(const ResourceSet& needed, const ResourceSet& node, const ResourceSet& used,
                                 const DeviceUse& devices) {
    for (const auto& [name, amount] : needed.named) {
        if (amount > node.named[name] - used.named[name] ||
            (name == gpu_resource && !devices.find(needed, node)))
            return Shortage{Obstacle::named, name};
    }
    if (needed.memory > 0 && needed.memory > node.memory - used.memory) return Shortage{Obstacle::memory};
    if (needed.cores > node.cores - used.cores) return Shortage{Obstacle::cores};
    return std::nullopt;
}

std::int64_t tasks_that_fit(const ResourceSet& size, const ResourceSet& free) {
    std::int64_t tasks = free.cores / size.cores;
    if (size.memory > 0) tasks = std::min(tasks, free.memory / size.memory);
    for (const auto& [name, amount] : size.named) {
        const Amount left = free.named[name];
        const bool shares_devices = name == gpu_resource && amount < whole_amount;
        const std::int64_t on_devices =
            left / whole_amount * (whole_amount / amount) + left % whole_amount / amount;
        tasks = std::min(tasks, shares_devices ? on_devices : left / amount);
    }
    return std::max<std::int64_t>(tasks, 0);
}

}  // namespace htcgrid
