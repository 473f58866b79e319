#include "libhtcgrid/model/share_state.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/site.hpp"

namespace htcgrid {
namespace {

/// Returns how many more tasks of this size a need may count on, if it shares a limit with others.
std::int64_t tasks_within(std::int64_t limit, std::int64_t used, std::int64_t own, std::int64_t size,
                          std::int64_t sharers) {
    const std::int64_t room = std::max(limit - used, std::int64_t{0});
    const std::int64_t part_of_room = (room / size + sharers - 1) / sharers;
    const std::int64_t equal_part = (std::max(limit / sharers, size) - own) / size;
    return std::max(part_of_room, equal_part);
}

/// `sharers` is the number of needs that the balance applies to, and `own` is what the need's owner uses.
std::optional<std::int64_t> tasks_at_once(const ShareBalance& balance, const Charge& task, const Charge& own,
                                          std::int64_t sharers) {
    const auto limit = balance.limit_against(task);
    if (balance.limit_below(task) || limit >= ShareLimit::core_hours) return 0;
    std::vector<std::int64_t> bounds;
    const ShareTerms& terms = balance.terms;
    if (terms.max_cores)
        bounds.push_back(
            tasks_within(*terms.max_cores, balance.charged.cores, own.cores, task.cores, sharers));
    if (terms.max_gpus && task.devices > 0) {
        bounds.push_back(tasks_within(*terms.max_gpus * whole_amount, balance.charged.devices, own.devices,
                                      task.devices, sharers));
    }
    if (terms.core_hours && task.core_hours > 0) {
        const double affordable = (*terms.core_hours - balance.charged.core_hours) / task.core_hours;
        bounds.push_back(std::llround(std::min(std::floor(affordable), 1e9)));
    }
    return bounds.empty() ? std::nullopt : std::optional{std::ranges::min(bounds)};
}

}  // namespace

Charge& Charge::operator+=(const Charge& other) {
    cores += other.cores;
    devices += other.devices;
    core_hours += other.core_hours;
    return *this;
}

Charge charge_of(const Resources& request, int node_cores) {
    const bool takes_whole_nodes = request.mode == NodeMode::co;
    const std::int64_t cores =
        takes_whole_nodes ? std::int64_t{std::max(node_cores, request.cpus)} * request.nodes : request.cpus;
    const Amount devices = needs_devices(request) ? amounts_of(request)[gpu_resource] * request.nodes : 0;
    return {cores, devices, core_hours(cores, request.time)};
}

double ShareBalance::load(std::int64_t more_cores) const {
    // With half a core added, rounding favours neither the large weights nor the small ones.
    return (static_cast<double>(held_cores + more_cores) + 0.5 + past.recent_cores) /
           terms.weight.value_or(1);
}

std::optional<ShareLimit> ShareBalance::limit_against(const Charge& task) const {
    if (terms.max_stored && past.stored >= *terms.max_stored) return ShareLimit::stored;
    if (terms.core_hours &&
        (charged.core_hours >= *terms.core_hours || charged.core_hours + task.core_hours > *terms.core_hours))
        return ShareLimit::core_hours;
    if (terms.max_cores && charged.cores + task.cores > *terms.max_cores) return ShareLimit::cores;
    if (terms.max_gpus && task.devices > 0 && charged.devices + task.devices > *terms.max_gpus * whole_amount)
        return ShareLimit::devices;
    return std::nullopt;
}

std::optional<ShareLimit> ShareBalance::limit_below(const Charge& task) const {
    if (terms.max_cores && task.cores > *terms.max_cores) return ShareLimit::cores;
    if (terms.max_gpus && task.devices > *terms.max_gpus * whole_amount) return ShareLimit::devices;
    return std::nullopt;
}

void OwnerBalances::charge(const Charge& tasks) const {
    for (ShareBalance* const balance : all) balance->charged += tasks;
}

void OwnerBalances::hold_cores(std::int64_t cores) const {
    for (ShareBalance* const balance : all) balance->held_cores += cores;
}

bool OwnerBalances::limits_running() const {
    return std::ranges::any_of(all,
                               [](const ShareBalance* balance) { return balance->terms.limits_running(); });
}

ShareBalance& ShareState::balance_of(const ShareHolder& holder) {
    const auto [entry, is_new] = balances_.try_emplace(holder);
    ShareBalance& balance = entry->second;
    if (!is_new) return balance;
    balance.holder = holder;
    balance.terms = table_->terms_of(holder);
    if (const auto past = table_->past.find(holder); past != table_->past.end()) balance.past = past->second;
    return balance;
}

OwnerBalances ShareState::balances_of(const std::string& owner, const std::string& project) {
    OwnerBalances balances;
    for (const ShareHolder& holder : table_->holders_of(owner, project)) {
        ShareBalance* const balance = balances.all.emplace_back(&balance_of(holder));
        if (holder.kind == ShareKind::user) balances.user = balance;
        if (holder.kind == ShareKind::user || balance->terms.weight) balances.competitor = balance;
    }
    return balances;
}

std::string describe_limit(const ShareBalance& balance, ShareLimit limit, const Charge& task) {
    const ShareTerms& terms = balance.terms;
    const std::string holder = describe_holder(balance.holder);
    if (limit == ShareLimit::stored) {
        return fmt::format("{} has stored {}, and its limit max-stored is {}: fetch and purge some jobs",
                           holder, format_size(balance.past.stored),
                           format_size(terms.max_stored.value_or(0)));
    }
    if (limit == ShareLimit::core_hours) {
        const std::string needed =
            task.core_hours > 0 ? fmt::format(", and the task may need {:.4g}", task.core_hours) : "";
        return fmt::format(
            "{} has a budget of {} core-hours, of which {:.4g} are spent or reserved{}: ask the "
            "administrator "
            "for more",
            holder, terms.core_hours.value_or(0), balance.charged.core_hours, needed);
    }
    const bool is_cores = limit == ShareLimit::cores;
    const std::string need =
        is_cores ? count_of(task.cores, "core") : describe_amount(gpu_resource, task.devices);
    const std::string rule = is_cores ? fmt::format("max-cores {}", terms.max_cores.value_or(0))
                                      : fmt::format("max-gpus {}", terms.max_gpus.value_or(0));
    if (balance.limit_below(task) == limit)
        return fmt::format("it needs {}, and {} has the limit {}", need, holder, rule);
    const double used =
        is_cores ? static_cast<double>(balance.charged.cores) : to_number(balance.charged.devices);
    return fmt::format("{} has the limit {}, and its tasks use {}; it starts as they end", holder, rule,
                       used);
}

std::optional<std::string> explain_limit(const OwnerBalances& balances, const Charge& task) {
    for (const ShareBalance* const balance : balances.all) {
        if (const auto limit = balance->limit_against(task)) return describe_limit(*balance, *limit, task);
    }
    return std::nullopt;
}

void limit_to_shares(std::vector<CapacityNeed>& needs, ShareState state, int node_cores) {
    std::map<const ShareBalance*, std::int64_t> sharers;
    for (const CapacityNeed& need : needs) {
        for (const ShareBalance* const balance :
             state.balances_of(need.demand.owner, need.demand.project).all)
            ++sharers[balance];
    }
    for (CapacityNeed& need : needs) {
        const OwnerBalances balances = state.balances_of(need.demand.owner, need.demand.project);
        const Charge task = charge_of(need.demand.resources, node_cores);
        for (const ShareBalance* const balance : balances.all) {
            if (const auto most = tasks_at_once(*balance, task, balances.user->charged, sharers[balance]))
                need.tasks_at_once = std::min(need.tasks_at_once.value_or(*most), *most);
        }
    }
    std::erase_if(needs, [](const CapacityNeed& need) { return need.tasks_at_once == 0; });
}

}  // namespace htcgrid
