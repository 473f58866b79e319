#include "launcher/dispatcher/policy_cache.hpp"

#include <algorithm>

#include "libhtcgrid/store/share_use.hpp"

namespace htcgrid::dispatcher {

void PolicyCache::request(db::Connection& connection) {
    store::request_policy(connection, policy_);
}

void PolicyCache::update(db::Connection& connection) {
    if (version_ == policy_.version) return;
    drains_ = store::read_drains(connection);
    table_.reset();
    version_ = policy_.version;
}

void PolicyCache::expire() {
    version_.reset();
}

ShareState PolicyCache::shares_for(db::Connection& connection, std::span<const store::RunnableJob> jobs,
                                   Duration half_life) {
    std::vector<const Demand*> demands;
    for (const store::RunnableJob& job : jobs) {
        const Demand& demand = job.demand;
        if (demands.empty() || demands.back()->owner != demand.owner ||
            demands.back()->project != demand.project)
            demands.push_back(&demand);
    }
    const auto is_of_first_owner = [&](const Demand* demand) {
        return demand->owner == demands.front()->owner;
    };
    if (demands.empty() || (!policy_.has_shares && std::ranges::all_of(demands, is_of_first_owner)))
        return {};

    // A user's first job may be newer than the table, which would then lack their group.
    const auto is_known = [&](const Demand* demand) { return table_->groups.contains(demand->owner); };
    if (!table_ || !std::ranges::all_of(demands, is_known)) {
        table_ = store::read_share_table(connection, half_life);
        for (const Demand* const demand : demands) table_->groups.try_emplace(demand->owner);
    }
    ShareState state{table_};
    const auto is_limited = [&](const Demand* demand) {
        return state.balances_of(demand->owner, demand->project).limits_running();
    };
    if (policy_.has_shares && std::ranges::any_of(demands, is_limited)) {
        store::lock_limits(connection);
        store::charge_running_tasks(connection, state, store::Counted::claimed);
    }
    return state;
}

}  // namespace htcgrid::dispatcher
