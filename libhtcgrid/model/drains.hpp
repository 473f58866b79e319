// A drain keeps new tasks off the whole gateway, a site or a node, and lets the running ones finish.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libhtcgrid/base/names.hpp"

namespace htcgrid {

enum class DrainScope { gateway, site, node };

template <>
struct Names<DrainScope> {
    static constexpr std::array words{"gateway", "site", "node"};
};

struct Drain {
    DrainScope scope = DrainScope::gateway;
    std::string name{};  ///< The name of the site or the node.
    std::string
        scheduler{};  ///< The site whose scheduler has drained the node. It is empty for our own drains.
    std::string reason{};
    std::optional<Timestamp> deadline{};  ///< Tasks that still run then are stopped, and run again later.
    Timestamp since{};
    bool is_overdue = false;  ///< Whether the deadline had passed when the drain was read.

    /// A node's drain also covers a host whose name goes on with a domain.
    [[nodiscard]] bool covers(const std::string& site, const std::string& host) const;
};

class DrainList {
public:
    DrainList() = default;
    explicit DrainList(std::vector<Drain> drains);

    /// Returns a drain that covers the node, preferably an overdue one, or null. Without a host it finds
    /// only those of the gateway and the site.
    [[nodiscard]] const Drain* find(const std::string& site, const std::string& host = {}) const;
    [[nodiscard]] bool is_drained_by_scheduler(const std::string& site, const std::string& host) const;
    [[nodiscard]] const std::vector<Drain>& all() const { return drains_; }

private:
    [[nodiscard]] std::vector<const Drain*> covering(const std::string& site, const std::string& host) const;

    std::vector<Drain> drains_;  // They are sorted by name.
};

/// Returns text such as "site 'cluster'" or "the gateway".
[[nodiscard]] std::string describe_scope(const Drain& drain);

/// Returns text such as "node 'n3' is Draining (new disks)".
[[nodiscard]] std::string describe_drain(const Drain& drain);

/// Returns text such as "the gateway is Closed to new jobs (back on Monday)".
[[nodiscard]] std::string describe_closure(const std::string& message);

}  // namespace htcgrid
