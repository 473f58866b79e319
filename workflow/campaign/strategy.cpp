#include "workflow/campaign/strategy.hpp"

#include <algorithm>

#include "libhtcgrid/base/units.hpp"

namespace htcgrid::workflow::campaign {

Strategy::Strategy(const Campaign& campaign, PerformanceModel model)
    : model_{std::move(model)}, change_{campaign.change}, save_every_{campaign.save_every} {}

const std::optional<Layout>& Strategy::best(Sites available) {
    const auto [entry, is_new] = layouts_.try_emplace(available.to_ulong());
    if (is_new) entry->second = best_layout(model_, available);
    return entry->second;
}

void Strategy::learn_from(const Layout& layout, double work, Duration time) {
    if (work <= 0 || time <= Duration{}) return;
    // A short leg gets little weight, since it mostly measures how long the components take to start and
    // stop.
    learn(model_, layout, in_seconds(time) / work, in_seconds(time) / in_seconds(time + 4 * change_));
    layouts_.clear();
}

/// Returns the best layout on all allocations, then the best on those that outlast it, and so on.
std::vector<Strategy::Option> Strategy::options_for(const CampaignSnapshot& snapshot) {
    std::vector<Option> options;
    for (Duration after = change_;;) {
        Sites available;
        for (std::size_t site = 0; site < snapshot.queues.size(); ++site)
            available[site] = snapshot.queues[site].usable > after;
        const std::optional<Layout>& layout = best(available);
        if (!layout) return options;
        after = Duration::max();
        for (const SiteAssignment& assignment : *layout)
            after = std::min(after, snapshot.queues[assignment.site].usable.value_or(Duration{}));
        options.push_back({*layout, in_seconds(after)});
    }
}

Strategy::ExpectedWork Strategy::best_from(double time, std::span<const Option> options,
                                           double change) const {
    ExpectedWork most;
    for (std::size_t i = 0; i < options.size(); ++i) {
        const Option& option = options[i];
        if (option.end <= time) continue;
        const double work = (option.end - time) / unit_time_of(model_, option.layout) +
                            best_from(option.end + change, options.subspan(i + 1), change).work;
        if (work > most.work) most = {work, &option};
    }
    return most;
}

bool Strategy::is_worth_stopping(const CampaignSnapshot& snapshot, const CampaignSnapshot::Run& run,
                                 std::span<const Option> options) const {
    // Components that have only just started may not be listening yet.
    if (run.age < change_ || run.left <= Duration{}) return false;
    const double change = in_seconds(std::max(change_, snapshot.last_change));
    const ExpectedWork changed = best_from(change, options, change);
    if (changed.first == nullptr || changed.first->layout == run.layout) return false;
    const double unit_time = unit_time_of(model_, run.layout);
    const double work_left = snapshot.work_left - in_seconds(run.age) / unit_time;
    const double left = in_seconds(run.left);
    const double to_goal = work_left * unit_time;
    if (to_goal <= left && to_goal <= change + work_left * unit_time_of(model_, changed.first->layout))
        return false;
    // Predictions are rough, so a small gain does not count.
    const double margin = change / 4 / unit_time;
    return changed.work > left / unit_time + best_from(left + change, options, change).work + margin;
}

Decision Strategy::decide(const CampaignSnapshot& snapshot) {
    Decision decision;
    const Sites in_use = snapshot.run ? sites_of(snapshot.run->layout) : Sites{};
    for (std::size_t site = 0; site < snapshot.queues.size(); ++site) {
        const CampaignSnapshot::QueueState& queue = snapshot.queues[site];
        decision.submit[site] = !queue.has_job;
        decision.release[site] = queue.usable.value_or(Duration::max()) <= change_ && !in_use[site];
    }
    const std::vector<Option> options = options_for(snapshot);
    if (snapshot.run) {
        decision.stop = is_worth_stopping(snapshot, *snapshot.run, options);
    } else if (const Option* const first =
                   best_from(in_seconds(change_), options, in_seconds(change_)).first) {
        auto length = std::chrono::round<Duration>(std::chrono::duration<double>{first->end});
        if (save_every_ && length > *save_every_ + 2 * change_) length = *save_every_;
        decision.start = {first->layout, length};
    }
    return decision;
}

}  // namespace htcgrid::workflow::campaign
