#pragma once

#include <optional>
#include <set>
#include <tuple>
#include <vector>

#include "libhtcgrid/model/share_state.hpp"

namespace htcgrid::dispatcher {

/// Says which job goes next: first among the competitors, then among that competitor's users, and then among
/// that user's jobs. A step takes logarithmic time, however many users there are.
class TurnOrder {
public:
    /// The job with the lowest key goes first. The last element is its position.
    using SortKey = std::tuple<int, std::int64_t, std::int64_t, std::size_t>;

    void add(const OwnerBalances& balances, const SortKey& key);

    [[nodiscard]] bool empty() const { return competitors_.empty(); }
    /// Takes the next job out, and returns its position. `end_turn` must follow.
    [[nodiscard]] std::size_t begin_turn();
    /// With a key, the job will have another turn.
    void end_turn(const std::optional<SortKey>& key);

private:
    struct Entry {
        double load = 0;
        std::int64_t turn = 0;
        const ShareBalance* balance = nullptr;

        explicit Entry(const ShareBalance* of) : load{of->load()}, turn{of->turn}, balance{of} {}
        [[nodiscard]] bool operator<(const Entry& other) const;
    };
    struct Users {
        std::set<Entry> order;
        std::map<const ShareBalance*, std::set<SortKey>> jobs;
    };

    std::set<Entry> competitors_;
    std::map<const ShareBalance*, Users> users_;
    const ShareBalance* competitor_ = nullptr;
    const ShareBalance* user_ = nullptr;
};

}  // namespace htcgrid::dispatcher
