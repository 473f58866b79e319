// The real planner, with simulated time, tasks and scheduler. docs/reference/performance.md gives the method.
#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <queue>

#include <fmt/core.h>

#include "bench/workload.hpp"
#include "controller/planner.hpp"
#include "controller/tracker.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid {
namespace {

using namespace std::chrono_literals;
using bench::Random;
using bench::uniform;

constexpr int task_count = 12'000;
constexpr int long_tasks = 5;
constexpr int node_cores = 24;
constexpr int partition_limit = 50;
constexpr Duration mean_length = 6min;
constexpr Duration time_limit = 12h;
constexpr Duration start_up = 20s;  // This time is charged before a launcher connects.
constexpr Duration tick = 1s;
constexpr int ticks_per_plan = 2;

/// Draws from a gamma distribution: a shape of 1 is exponential, and a greater one is narrower.
Duration draw(Random& random, Duration mean, int shape) {
    double sum = 0;
    for (int i = 0; i < shape; ++i) sum -= std::log(uniform(random));
    return std::chrono::ceil<std::chrono::seconds>(mean * (sum / shape));
}

std::vector<Duration> make_tasks(Random& random, int shape) {
    std::vector<Duration> tasks(task_count);
    std::ranges::generate(tasks, [&] { return draw(random, mean_length, shape); });
    for (int i = 0; i < long_tasks; ++i) tasks[random() % task_count] = 1h;
    return tasks;
}

struct Outcome {
    double charged = 0;  // In core-hours.
    Duration elapsed{};
    std::size_t partitions = 0;
};

/// The baseline is one fixed allocation, which is released as soon as its last task ends.
Outcome run_fixed(std::span<const Duration> tasks, Duration wait) {
    constexpr int cores = partition_limit * node_cores;
    std::priority_queue<Duration, std::vector<Duration>, std::greater<>> free_at;
    for (int core = 0; core < cores; ++core) free_at.push(start_up);
    Duration end{};
    for (const Duration length : tasks) {
        end = std::max(end, free_at.top() + length);
        free_at.push(free_at.top() + length);
        free_at.pop();
    }
    return {core_hours(cores, end), wait + end, 1};
}

class Simulation {
public:
    Simulation(std::span<const Duration> tasks, Random& random, Duration mean_wait,
               std::optional<Duration> fill)
        : waiting_{tasks.rbegin(), tasks.rend()}, random_{random}, mean_wait_{mean_wait} {
        const SiteDefinition site{.name = "simulated",
                                  .scheduler = Scheduler::slurm,
                                  .cores = node_cores,
                                  .time = time_limit,
                                  .max_partitions = partition_limit,
                                  .fill = fill};
        site_ = controller::resolve_site(site, {});
    }

    Outcome run() && {
        for (int step = 0; !waiting_.empty() || !allocations_.empty(); ++step, now_ += tick) {
            for (Allocation& allocation : allocations_) advance(allocation);
            if (step % ticks_per_plan == 0) apply(controller::plan_partitions(planner_input()));
        }
        return outcome_;
    }

private:
    struct Run {
        Duration began;
        Duration length;
    };

    struct Allocation {
        PartitionInfo info;
        Duration starts_at{};
        Duration active_at{};
        std::vector<Run> runs;
    };

    [[nodiscard]] Duration mean_so_far() const { return run_time_ / std::max<std::int64_t>(finished_, 1); }

    void advance(Allocation& allocation) {
        PartitionInfo& info = allocation.info;
        if (now_ < allocation.starts_at) return;
        const Duration run_time = now_ - allocation.starts_at;
        info.run_time = run_time;
        if (run_time > time_limit) throw std::logic_error{"the simulation has no expiry of partitions"};
        if (run_time < start_up) return;
        if (info.joined == 0) allocation.active_at = now_;
        std::erase_if(allocation.runs, [&](const Run& run) {
            if (now_ < run.began + run.length) return false;
            ++finished_;
            ++info.finished_tasks;
            run_time_ += run.length;
            outcome_.elapsed = allocation.active_at = now_;
            return true;
        });
        for (; std::ssize(allocation.runs) < node_cores && !waiting_.empty(); waiting_.pop_back())
            allocation.runs.push_back({now_, waiting_.back()});

        info.state = PartitionState::running;
        info.joined = info.launchers = 1;
        info.capacity = info.largest_node = site_.node;
        info.tasks = info.used.cores = static_cast<int>(allocation.runs.size());
        info.open_nodes = {{site_.node, info.used}};
        info.time_left = time_limit - hand_back_time(time_limit) - run_time;
        info.idle_time = now_ - allocation.active_at;
        info.busy_time = {};
        for (const Run& run : allocation.runs)
            info.busy_time += std::max(mean_so_far() - (now_ - run.began), now_ - run.began) / info.tasks;
    }

    /// Builds the planner's input as the store would. The tasks have no --time.
    [[nodiscard]] controller::PlannerInput planner_input() const {
        controller::PlannerInput input{.snapshot = {.sites = {site_}}};
        std::int64_t running = 0;
        for (const Allocation& allocation : allocations_) {
            input.snapshot.partitions.push_back(allocation.info);
            running += allocation.info.tasks;
        }
        for (const auto& [partition, since] : surplus_since_) input.surplus_for[partition] = now_ - since;
        if (waiting_.empty()) return input;
        CapacityNeed& need =
            input.needs.emplace_back(CapacityNeed{.tasks = std::ssize(waiting_),
                                                  .is_mean_reliable = finished_ > 0 && finished_ >= running,
                                                  .age = now_});
        if (finished_ > 0) need.mean_time = need.demand.usual_time = mean_so_far();
        return input;
    }

    void apply(const controller::Plan& plan) {
        std::erase_if(surplus_since_,
                      [&](const auto& entry) { return std::ranges::count(plan.surplus, entry.first) == 0; });
        for (const PartitionId partition : plan.surplus) surplus_since_.try_emplace(partition, now_);
        std::erase_if(allocations_, [&](const Allocation& allocation) {
            if (std::ranges::count(plan.releases, allocation.info.id, &controller::Release::partition) == 0)
                return false;
            if (!allocation.runs.empty()) throw std::logic_error{"the planner gave up a busy partition"};
            outcome_.charged += core_hours(node_cores, allocation.info.run_time.value_or(0s));
            return true;
        });
        for (const PartitionOrder& order : plan.orders) {
            allocations_.push_back({.info = {.id = static_cast<PartitionId>(++outcome_.partitions),
                                             .site = order.site,
                                             .state = PartitionState::queued,
                                             .group = order.group,
                                             .tag = "simulated",
                                             .nodes = order.nodes,
                                             .cores = order.cores,
                                             .time_limit = order.time},
                                    .starts_at = now_ + draw(random_, mean_wait_, 1)});
        }
    }

    std::vector<Duration> waiting_;
    Random& random_;
    Duration mean_wait_;
    SiteInfo site_;
    Duration now_{};
    std::vector<Allocation> allocations_;
    std::map<PartitionId, Duration> surplus_since_;
    std::int64_t finished_ = 0;
    Duration run_time_{};
    Outcome outcome_;
};

struct Case {
    const char* name;
    int shape;
    Duration mean_wait;
    std::optional<Duration> fill;
};

void print_case(const Case& one) {
    constexpr int seeds = 10;
    std::vector<double> ratios;
    std::array<double, 4> means{};
    for (int seed = 1; seed <= seeds; ++seed) {
        Random random(seed);  // NOLINT(bugprone-random-generator-seed): runs must be repeatable
        const std::vector<Duration> tasks = make_tasks(random, one.shape);
        const double used = core_hours(1, std::accumulate(tasks.begin(), tasks.end(), Duration{}));
        const Outcome planned = Simulation{tasks, random, one.mean_wait, one.fill}.run();
        const Outcome fixed = run_fixed(tasks, one.mean_wait);
        ratios.push_back(planned.charged / used);
        const std::array figures{static_cast<double>(planned.partitions), core_hours(1, planned.elapsed),
                                 fixed.charged / used, core_hours(1, fixed.elapsed)};
        for (std::size_t i = 0; i < means.size(); ++i) means.at(i) += figures.at(i) / seeds;
    }
    fmt::print("{:<38}{:>6.3f} ({:.3f}){:>12.0f}{:>7.1f}  |{:>8.2f}{:>7.1f}\n", one.name,
               std::accumulate(ratios.begin(), ratios.end(), 0.0) / seeds, std::ranges::max(ratios), means[0],
               means[1], means[2], means[3]);
}

}  // namespace
}  // namespace htcgrid

int main() {
    using namespace htcgrid;
    fmt::print(
        "\n12,000 tasks (mean 6 minutes, five of an hour) on up to fifty 24-core partitions; ten seeds\n");
    fmt::print("{:<38}{:<33}  | One of 1,200 cores\n", "", "The planner");
    fmt::print("{:<38}{:>14}{:>12}{:>7}  |{:>8}{:>7}\n", "Lengths, and the mean wait in the queue",
               "charged/used", "partitions", "hours", "charged", "hours");
    for (const Case& one : std::initializer_list<Case>{{"6 +- 3 minutes, 5 minutes", 4, 5min},
                                                       {"exponential, 5 minutes", 1, 5min},
                                                       {"exponential, none", 1, 0min},
                                                       {"exponential, an hour", 1, 1h},
                                                       {"6 +- 3 minutes, 5 minutes; --fill 2h", 4, 5min, 2h},
                                                       {"6 +- 3 minutes, 5 minutes; --fill 0s", 4, 5min, 0h}})
        print_case(one);
}
