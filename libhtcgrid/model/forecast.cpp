#include "libhtcgrid/model/forecast.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid {
namespace {

using namespace std::chrono_literals;

/// A wait this old counts half.
constexpr Duration half_life = 6h;
/// A wait's weight also halves in every such period, so that it eventually falls below `prior_weight`.
constexpr Duration decay_time = 7 * 24h;
/// The weight of the prior assumption that there is no wait at all.
constexpr double prior_weight = 0.02;

double doublings_between(double one, double other) {
    return std::abs(std::log2(std::max(one, 1.0) / std::max(other, 1.0)));
}

/// Schedulers let narrow and short jobs slip ahead, and the width matters more.
double weight_of(const QueueWait& wait, int nodes, Duration time_limit) {
    const double distance = doublings_between(wait.nodes, nodes) +
                            doublings_between(in_seconds(wait.time_limit), in_seconds(time_limit)) / 2;
    return std::exp2(-in_seconds(wait.age) / in_seconds(decay_time)) /
           ((1 + in_seconds(wait.age) / in_seconds(half_life)) * (1 + distance * distance));
}

std::string format_rounded(Duration time) {
    return format_duration(time < 10min ? Duration{std::chrono::round<std::chrono::seconds>(time)}
                                        : Duration{std::chrono::round<std::chrono::minutes>(time)});
}

}  // namespace

bool has_several_batch_sites(std::span<const SiteInfo> sites) {
    return std::ranges::count_if(
               sites, [](const SiteInfo& site) { return site.definition && !site.is_removed; }) > 1;
}

Duration predict_wait(std::span<const QueueWait> waits, int nodes, Duration time_limit) {
    double sum = 0;
    double weights = prior_weight;
    for (const bool has_started : {true, false}) {
        const double so_far = sum / weights;
        for (const QueueWait& wait : waits) {
            // A partition that did not start is assumed to have been half way through its wait. It can only
            // raise the prediction.
            const double length = in_seconds(wait.length) * (has_started ? 1 : 2);
            if (wait.has_started != has_started || (!has_started && length < so_far)) continue;
            const double weight = weight_of(wait, nodes, time_limit);
            sum += weight * length;
            weights += weight;
        }
    }
    return std::chrono::round<Duration>(std::chrono::duration<double>{std::max(sum, 0.0) / weights});
}

Forecast forecast(const SiteInfo& site, const Demand& demand, const RunTimesBySite& run_times) {
    Forecast prediction{.run = demand.usual_time.value_or(demand.resources.time)};
    if (site.definition)
        prediction.wait =
            predict_wait(site.waits, partition_nodes(site, demand), partition_time(site, demand));
    if (const auto known = run_times.find(site.name); known != run_times.end()) {
        prediction.run = known->second;
    } else if (!run_times.empty()) {
        prediction.run = {};
        for (const auto& [name, time] : run_times) prediction.run += time / std::ssize(run_times);
    }
    return prediction;
}

Forecast after_waiting(Forecast fresh, Duration waited) {
    fresh.wait += waited;
    return fresh;
}

std::optional<std::string> describe_forecasts(std::span<const SiteInfo> sites, const Demand& demand,
                                              const RunTimesBySite& run_times) {
    std::multimap<Duration, std::string> clauses;
    for (const SiteInfo& site : sites) {
        if (!site.definition || !site.is_open() || obstacle(demand, offer_at(site, demand))) continue;
        const Forecast prediction = forecast(site, demand, run_times);
        const std::string run =
            prediction.run > Duration{} ? fmt::format(" and {} to run", format_rounded(prediction.run)) : "";
        if (site.problem) {
            clauses.emplace(Duration::max(), fmt::format("site {} is set aside", quote(site.name)));
        } else {
            clauses.emplace(
                prediction.turnaround(),
                fmt::format("at site {}, {} in the queue{}", quote(site.name),
                            site.waits.empty() ? "no known wait" : format_rounded(prediction.wait), run));
        }
    }
    if (clauses.size() < 2) return std::nullopt;
    std::string text;
    for (const auto& [turnaround, clause] : clauses) text += (text.empty() ? "Predicted: " : "; ") + clause;
    return text + ".";
}

}  // namespace htcgrid
