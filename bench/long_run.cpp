// The real strategy of a campaign, on four simulated queues. docs/reference/performance.md gives the method.
#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "bench/batch_queue.hpp"
#include "bench/workload.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "workflow/campaign/strategy.hpp"

namespace htcgrid::bench {
namespace {

using namespace std::chrono_literals;
using namespace workflow::campaign;

constexpr std::array machine_sizes{14, 32, 48, 64};
constexpr double load = 0.8;
constexpr Duration time_limit = 12h;
constexpr Duration warm_up = 14 * 24h;
constexpr Duration length = 156h;
constexpr Duration tick = 1min;
constexpr Duration stopping_time = 3min;  // The time to write restart files.
constexpr Duration starting_time = 7min;  // The time to move and read them.

/// The campaign resembles a climate model. A component takes `work / processors + serial` seconds to compute
/// one model day.
constexpr std::string_view description = R"(
goal = 1e9
grace = "5m"
change = "10m"
site = { a.processors = 14, b.processors = 32, c.processors = 48, d.processors = 64 }
[component]
air = { program = "x", sizes = "2-64:2", scaling = { 2 = "2020s", 8 = "520s", 32 = "145s", 64 = "82s" }, progress = "day" }
sea = { program = "x", sizes = "2-64:2", scaling = { 2 = "1220s", 8 = "320s", 32 = "95s", 64 = "58s" } }
ice = { program = "x", sizes = "1,2,4,8,16", scaling = { 1 = "510s", 4 = "135s", 16 = "41s" } }
land = { program = "x", sizes = "1-16", scaling = { 1 = "310s", 4 = "85s", 16 = "29s" } }
hub = { program = "x", sizes = "1-8", scaling = { 1 = "110s", 8 = "22s" } }
[connection]
air = { between = ["hub", "air"], cost = "10s" }
sea = { between = ["hub", "sea"], cost = "5s" }
ice = { between = ["hub", "ice"], cost = "5s" }
land = { between = ["hub", "land"], cost = "5s" }
)";

struct Totals {
    double days = 0;  // The model days that have been saved.
    double idle_hours = 0;
    double unallocated_hours = 0;
    double legs = 0;
};

struct Machine {
    BatchQueue queue;
    std::span<const RigidJob> arrivals;
    std::int64_t job = 0;  // The id of our batch job here, or 0.
    std::optional<Duration> end;
};

class CampaignSimulation {
public:
    /// The campaign may use only the queues in `chosen`. Its strategy does not see `true_model`.
    CampaignSimulation(const Campaign& campaign, const PerformanceModel& true_model,
                       std::span<const std::vector<RigidJob>> workloads, Sites chosen)
        : campaign_{campaign},
          true_model_{true_model},
          chosen_{chosen},
          strategy_{campaign, model_of(campaign)} {
        for (std::size_t site = 0; site < workloads.size(); ++site)
            machines_.push_back({BatchQueue{machine_sizes.at(site)}, workloads[site]});
    }

    Totals run() && {
        for (now_ = {}; now_ < warm_up + length; now_ += tick) {
            for (Machine& machine : machines_) advance(machine);
            if (now_ < warm_up) continue;
            if (std::ranges::none_of(machines_, [](const Machine& one) { return one.end.has_value(); }))
                totals_.unallocated_hours += in_seconds(tick) / 3600;
            if (run_ && now_ >= run_->stops + stopping_time) save();
            apply(strategy_.decide(current_state()));
        }
        if (run_) save();
        totals_.idle_hours = in_seconds(length - computing_) / 3600;
        return totals_;
    }

private:
    struct Run {
        Layout layout;
        Duration started{};
        Duration stops{};
    };

    void advance(Machine& machine) const {
        for (; !machine.arrivals.empty() && machine.arrivals.front().arrival <= now_;
             machine.arrivals = machine.arrivals.subspan(1)) {
            const RigidJob& job = machine.arrivals.front();
            machine.queue.submit({0, job.nodes, std::min(job.length * 3 / 2, time_limit), job.length});
        }
        if (!machine.queue.advance(now_).empty()) machine.end = now_ + time_limit;
    }

    [[nodiscard]] CampaignSnapshot current_state() const {
        CampaignSnapshot now{.work_left = campaign_.goal - totals_.days};
        for (std::size_t site = 0; site < machines_.size(); ++site) {
            const Machine& machine = machines_[site];
            CampaignSnapshot::QueueState& state =
                now.queues.emplace_back(CampaignSnapshot::QueueState{machine.job != 0 || !chosen_[site]});
            if (machine.end) state.usable = *machine.end - now_ - campaign_.grace;
        }
        if (run_) now.run = {run_->layout, now_ - run_->started, std::max(run_->stops - now_, Duration{})};
        return now;
    }

    void apply(const Decision& decision) {
        for (std::size_t site = 0; site < machines_.size(); ++site) {
            Machine& machine = machines_[site];
            if (decision.release[site]) {
                machine.queue.cancel(std::exchange(machine.job, 0));
                machine.end.reset();
            }
            if (!decision.submit[site]) continue;
            machine.job = 1;
            machine.queue.submit({machine.job, campaign_.queues[site].processors, time_limit, time_limit});
        }
        if (decision.stop && run_) run_->stops = now_;
        if (decision.start) run_ = {decision.start->layout, now_, now_ + decision.start->length};
    }

    void save() {
        const Run run = std::exchange(run_, std::nullopt).value_or(Run{});
        const Duration computing =
            std::max(std::min(run.stops, now_) - run.started - starting_time, Duration{});
        const double days = in_seconds(computing) / unit_time_of(true_model_, run.layout);
        strategy_.learn_from(run.layout, days, now_ - run.started);
        computing_ += computing;
        totals_.days += days;
        ++totals_.legs;
    }

    const Campaign& campaign_;
    const PerformanceModel& true_model_;
    Sites chosen_;
    Strategy strategy_;
    std::vector<Machine> machines_;
    std::optional<Run> run_;
    Duration now_{};
    Duration computing_{};
    Totals totals_;
};

/// Returns the results on all queues together, and on the single queue that proves best.
std::pair<Totals, Totals> run_seed(const Campaign& campaign, int seed) {
    Random random(seed);  // NOLINT(bugprone-random-generator-seed): runs must be repeatable
    PerformanceModel true_model = model_of(campaign);
    std::vector<std::vector<RigidJob>> workloads;
    for (const int size : machine_sizes) {
        const double slowness = std::pow(1.25, 2 * uniform(random) - 1);
        for (PerformanceModel::ComponentModel& component : true_model.components)
            component.slowness[workloads.size()] = slowness;
        // The load is an average over 120 days, of which the campaign sees only a few.
        workloads.push_back(make_workload(random, size, 120 * 24h, load, time_limit));
    }
    Totals best;
    for (std::size_t site = 0; site < workloads.size(); ++site) {
        if (const Totals alone = CampaignSimulation{campaign, true_model, workloads, Sites{}.set(site)}.run();
            alone.days > best.days)
            best = alone;
    }
    return {CampaignSimulation{campaign, true_model, workloads, Sites{}.set()}.run(), best};
}

void compare(int first_seed, int last_seed, bool takes_half) {
    Campaign campaign = read_campaign(description, "the benchmark");
    for (SchedulerQueue& queue : campaign.queues) queue.processors /= takes_half ? 2 : 1;
    std::vector<std::pair<Totals, Totals>> results;
    for (int seed = first_seed; seed <= last_seed; ++seed) results.push_back(run_seed(campaign, seed));
    fmt::print("{:<28}{:>10}{:>13}  {}\n", takes_half ? "Jobs of half a queue" : "Jobs of a whole queue",
               "campaign", "best single", "ratio");
    for (const auto& [name, figure] : {std::pair{"Model days computed", &Totals::days},
                                       {"Hours with nothing running", &Totals::idle_hours},
                                       {"Hours with no allocation", &Totals::unallocated_hours},
                                       {"Legs", &Totals::legs}}) {
        double ours = 0;
        double single = 0;
        std::vector<double> ratios;
        for (const auto& [all, best] : results) {
            ours += all.*figure / static_cast<double>(results.size());
            single += best.*figure / static_cast<double>(results.size());
            ratios.push_back(all.*figure / best.*figure);
        }
        fmt::print("{:<28}{:>10.1f}{:>13.1f}  {:.2f} ({:.2f} to {:.2f})\n", name, ours, single, ours / single,
                   std::ranges::min(ratios), std::ranges::max(ratios));
    }
}

}  // namespace
}  // namespace htcgrid::bench

int main(int argc, char** argv) {
    const int first = argc > 1 ? htcgrid::to_integer<int>(argv[1]).value_or(0) : 1;
    const int last = argc > 2 ? htcgrid::to_integer<int>(argv[2]).value_or(0) : first + 99;
    if (first < 1 || last < first) {
        fmt::print(stderr, "Usage: long_run [FIRST_SEED [LAST_SEED]]\n");
        return 2;
    }
    fmt::print(
        "Queues of 14, 32, 48 and 64 processors at a load of {}, for 6.5 days; means of seeds {} to {}\n",
        htcgrid::bench::load, first, last);
    for (const bool takes_half : {false, true}) htcgrid::bench::compare(first, last, takes_half);
}
