// Applies the shares to what is in use now. It says whose turn is next, and which limit keeps a task waiting.
// The matcher, the planner, admission and `why` all use these rules.
//
// Turns have two levels. A task competes as its project if that has a weight, or else as its owner's group if
// that has one, or else as its owner. Within a project or a group, its users compete in the same way.
#pragma once

#include <memory>

#include "libhtcgrid/model/partition.hpp"
#include "libhtcgrid/model/shares.hpp"

namespace htcgrid {

/// What tasks count for against the limits, from their claim to their result.
struct Charge {
    std::int64_t cores = 0;
    Amount devices = 0;
    double core_hours = 0;

    Charge& operator+=(const Charge& other);
};

/// Returns the charge for one task, on nodes that have so many cores. It reserves the task's whole time
/// limit.
[[nodiscard]] Charge charge_of(const Resources& request, int node_cores);

enum class ShareLimit { cores, devices, core_hours, stored };

/// One holder's terms, and what it uses.
struct ShareBalance {
    ShareHolder holder;
    ShareTerms terms;
    PastUse past{};
    Charge charged{};             ///< Its core-hours include those that have been spent.
    std::int64_t held_cores = 0;  ///< The cores that count for its turn.
    std::int64_t turn = 0;        ///< This is greater for a holder that was served more recently.

    /// The holder with the least load goes next.
    [[nodiscard]] double load(std::int64_t more_cores = 0) const;
    /// Returns a limit that one more task would pass.
    [[nodiscard]] std::optional<ShareLimit> limit_against(const Charge& task) const;
    /// Returns a limit that the task would pass even if no other task ran.
    [[nodiscard]] std::optional<ShareLimit> limit_below(const Charge& task) const;
};

/// The balances that apply to the tasks of one owner and project.
struct OwnerBalances {
    ShareBalance* user = nullptr;
    ShareBalance* competitor = nullptr;  ///< What the tasks compete as.
    std::vector<ShareBalance*> all{};

    void charge(const Charge& tasks) const;
    void hold_cores(std::int64_t cores) const;
    [[nodiscard]] bool limits_running() const;
};

class ShareState {
public:
    ShareState() = default;
    explicit ShareState(std::shared_ptr<const ShareTable> table) : table_{std::move(table)} {}

    [[nodiscard]] const ShareTable& table() const { return *table_; }
    /// The references that these two return last as long as this object.
    [[nodiscard]] ShareBalance& balance_of(const ShareHolder& holder);
    [[nodiscard]] OwnerBalances balances_of(const std::string& owner, const std::string& project);

private:
    std::shared_ptr<const ShareTable> table_ = std::make_shared<ShareTable>();
    std::map<ShareHolder, ShareBalance> balances_;
};

/// Names the limit, and says what lifts it.
[[nodiscard]] std::string describe_limit(const ShareBalance& balance, ShareLimit limit, const Charge& task);

/// Returns why a limit keeps such a task from starting now, if one does.
[[nodiscard]] std::optional<std::string> explain_limit(const OwnerBalances& balances, const Charge& task);

/// Drops the needs whose tasks may not start, and tells the others how many more may run at once. A need that
/// has less than an equal part of a full limit keeps that part, or its owner would never get a partition.
void limit_to_shares(std::vector<CapacityNeed>& needs, ShareState state, int node_cores);

}  // namespace htcgrid
