// The real planner, choosing among three simulated queues. docs/reference/performance.md gives the method.
#include <algorithm>
#include <deque>
#include <numeric>

#include <fmt/core.h>

#include "bench/batch_queue.hpp"
#include "bench/workload.hpp"
#include "controller/planner.hpp"
#include "controller/tracker.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/forecast.hpp"

namespace htcgrid::bench {
namespace {

using namespace std::chrono_literals;

constexpr int site_count = 3;
constexpr int machine_nodes = 128;
constexpr double load = 0.8;
constexpr double our_fraction = 0.02;
constexpr Duration tick = 2min;

/// Everybody asks for half as much time again as they need.
Duration limit_for(const RigidJob& job) {
    return job.length * 3 / 2;
}

struct Arrival {
    RigidJob job;
    int site = 0;  // The site that gets the job, if it is not ours.
    bool is_ours = false;
};

std::vector<Arrival> make_arrivals(int seed, Duration span) {
    Random random(seed);  // NOLINT(bugprone-random-generator-seed): runs must be repeatable
    std::vector<Arrival> arrivals;
    for (int site = 0; site < site_count; ++site) {
        for (const RigidJob& job : make_workload(random, machine_nodes, span, load))
            arrivals.push_back({job, site, uniform(random) <= our_fraction});
    }
    std::ranges::stable_sort(arrivals, {}, [](const Arrival& arrival) { return arrival.job.arrival; });
    return arrivals;
}

/// The first three policies always use one site.
enum class Policy { first, second, third, round_robin, prediction_alone, choice, race };

/// Hours and allocations are means over our jobs.
struct Outcome {
    double turnaround = 0;
    double wait = 0;
    double allocations = 0;
};

class Simulation {
public:
    explicit Simulation(Policy policy) : policy_{policy} {
        for (int site = 0; site < site_count; ++site) {
            const SiteDefinition definition{.name = std::to_string(site),
                                            .scheduler = Scheduler::slurm,
                                            .cores = 1,
                                            .time = 96h,
                                            .max_partitions = 100};
            input_.snapshot.sites.push_back(controller::resolve_site(definition, {}));
        }
    }

    Outcome run(std::span<const Arrival> arrivals) && {
        while (!arrivals.empty() || !input_.needs.empty()) {
            for (; !arrivals.empty() && arrivals.front().job.arrival <= now_; arrivals = arrivals.subspan(1))
                admit(arrivals.front());
            settle();
            Duration next = arrivals.empty() ? Duration::max() : arrivals.front().job.arrival;
            for (const BatchQueue& queue : queues_) next = std::min(next, queue.next_end());
            now_ = input_.needs.empty() ? next : std::min(next, next_plan_);
        }
        const auto count = static_cast<double>(jobs_.size());
        return {core_hours(1, turnaround_) / count, core_hours(1, wait_) / count,
                static_cast<double>(submissions_.size()) / count};
    }

private:
    /// The record of a partition that was submitted.
    struct Submission {
        PartitionOrder order;
        Duration submitted{};
        std::optional<Duration> until;  // When it started, or was withdrawn.
        bool has_started = false;
    };

    void admit(const Arrival& arrival) {
        const RigidJob& job = arrival.job;
        if (!arrival.is_ours) return queues_[arrival.site].submit({0, job.nodes, limit_for(job), job.length});
        jobs_.push_back(job);
        CapacityNeed need{
            .demand = {.resources = {.time = limit_for(job), .mode = NodeMode::co, .nodes = job.nodes},
                       .placement = Placement::own,
                       .queue = std::ssize(jobs_)},
            .job = JobId{std::ssize(jobs_)},
            .tasks = 1,
            .is_race = policy_ == Policy::race};
        if (policy_ < Policy::round_robin) need.demand.site = std::to_string(static_cast<int>(policy_));
        if (policy_ == Policy::round_robin) need.demand.site = std::to_string(jobs_.size() % site_count);
        if (policy_ == Policy::prediction_alone) {
            update_planner_input();
            const auto turnaround = [&](const SiteInfo& site) {
                return forecast(site, need.demand, {}).turnaround();
            };
            need.demand.site = std::ranges::min_element(input_.snapshot.sites, {}, turnaround)->name;
        }
        input_.needs.push_back(need);
        next_plan_ = now_;
    }

    void settle() {
        do {
            for (BatchQueue& queue : queues_) {
                for (const std::int64_t id : queue.advance(now_)) start(id);
            }
        } while (now_ >= next_plan_ && plan());
    }

    /// Starts a partition. Its launcher gets the task, unless another has been quicker. From then on the
    /// planner no longer sees the partition.
    void start(std::int64_t id) {
        Submission& submission = submissions_.at(id - 1);
        submission.until = now_;
        submission.has_started = true;
        std::erase_if(input_.snapshot.partitions,
                      [&](const PartitionInfo& partition) { return number(partition.id) == id; });
        next_plan_ = now_;
        if (std::erase_if(input_.needs,
                          [&](const CapacityNeed& need) { return need.job == submission.order.job; }) == 0)
            return queue_of(submission).cancel(id);
        const RigidJob& job = jobs_.at(submission.order.group.queue - 1);
        wait_ += now_ - job.arrival;
        turnaround_ += now_ - job.arrival + job.length;
    }

    BatchQueue& queue_of(const Submission& submission) {
        return queues_.at(std::stoi(submission.order.site));
    }

    /// Updates the planner's input as the store would.
    void update_planner_input() {
        for (PartitionInfo& partition : input_.snapshot.partitions)
            partition.age = now_ - submissions_.at(number(partition.id) - 1).submitted;
        if (policy_ < Policy::prediction_alone) return;
        for (SiteInfo& site : input_.snapshot.sites) {
            site.waits.clear();
            for (const Submission* const submission : latest_[site.name]) {
                const Duration until = submission->until.value_or(now_);
                site.waits.push_back({submission->order.nodes, submission->order.time,
                                      until - submission->submitted, now_ - until, submission->has_started});
            }
        }
    }

    /// Runs the planner, and returns whether that has changed anything.
    bool plan() {
        next_plan_ = now_ + tick;
        if (input_.needs.empty() && input_.snapshot.partitions.empty()) return false;
        update_planner_input();
        const controller::Plan plan = controller::plan_partitions(input_);
        for (const controller::Release& release : plan.releases) {
            Submission& submission = submissions_.at(number(release.partition) - 1);
            submission.until = now_;
            queue_of(submission).cancel(number(release.partition));
            std::erase_if(input_.snapshot.partitions,
                          [&](const PartitionInfo& partition) { return partition.id == release.partition; });
        }
        for (const PartitionOrder& order : plan.orders) submit(order);
        return !plan.orders.empty() || !plan.releases.empty();
    }

    void submit(const PartitionOrder& order) {
        const Submission& submission = submissions_.emplace_back(Submission{order, now_});
        std::deque<const Submission*>& latest = latest_[order.site];
        latest.push_back(&submission);
        if (latest.size() > wait_history_size) latest.pop_front();
        queue_of(submission)
            .submit(
                {std::ssize(submissions_), order.nodes, order.time, jobs_.at(order.group.queue - 1).length});
        input_.snapshot.partitions.push_back({.id = PartitionId{std::ssize(submissions_)},
                                              .site = order.site,
                                              .state = PartitionState::queued,
                                              .group = order.group,
                                              .tag = "simulated",
                                              .placement = Placement::own,
                                              .nodes = order.nodes,
                                              .cores = order.cores,
                                              .time_limit = order.time});
    }

    Policy policy_;
    std::vector<BatchQueue> queues_{site_count, BatchQueue{machine_nodes}};
    controller::PlannerInput input_;
    std::vector<RigidJob> jobs_;
    std::deque<Submission> submissions_;
    std::map<std::string, std::deque<const Submission*>> latest_;
    Duration now_{};
    Duration next_plan_{};
    Duration turnaround_{};
    Duration wait_{};
};

void print_row(const char* name, std::span<const Outcome> outcomes, std::span<const Outcome> best_single) {
    const auto mean = [](std::span<const Outcome> all, double Outcome::* figure) {
        double sum = 0;
        for (const Outcome& outcome : all) sum += outcome.*figure;
        return sum / static_cast<double>(all.size());
    };
    std::vector<double> ratios;
    ratios.reserve(outcomes.size());
    for (std::size_t i = 0; i < outcomes.size(); ++i)
        ratios.push_back(outcomes[i].turnaround / best_single[i].turnaround);
    fmt::print("{:<24}{:>10.2f}{:>8.2f}{:>13.2f}{:>10.2f} ({:.2f} to {:.2f})\n", name,
               mean(outcomes, &Outcome::turnaround), mean(outcomes, &Outcome::wait),
               mean(outcomes, &Outcome::allocations),
               mean(outcomes, &Outcome::turnaround) / mean(best_single, &Outcome::turnaround),
               std::ranges::min(ratios), std::ranges::max(ratios));
}

void compare(int first_seed, int last_seed, int days) {
    std::map<Policy, std::vector<Outcome>> outcomes;
    std::vector<Outcome> best_single;
    for (int seed = first_seed; seed <= last_seed; ++seed) {
        const std::vector<Arrival> arrivals = make_arrivals(seed, days * 24h);
        for (int policy = 0; policy <= static_cast<int>(Policy::race); ++policy)
            outcomes[static_cast<Policy>(policy)].push_back(
                Simulation{static_cast<Policy>(policy)}.run(arrivals));
        best_single.push_back(std::ranges::min(
            {outcomes[Policy::first].back(), outcomes[Policy::second].back(), outcomes[Policy::third].back()},
            {}, &Outcome::turnaround));
    }
    fmt::print("Three queues of {} nodes at a load of {}, for {} days; seeds {} to {}\n", machine_nodes, load,
               days, first_seed, last_seed);
    fmt::print("{:<24}{:>10}{:>8}{:>13}  {}\n", "Means, in hours", "turnaround", "wait", "submissions",
               "over the best single site's");
    print_row("The best single site", best_single, best_single);
    print_row("Round robin", outcomes[Policy::round_robin], best_single);
    print_row("The prediction alone", outcomes[Policy::prediction_alone], best_single);
    print_row("The planner", outcomes[Policy::choice], best_single);
    print_row("The planner, with --race", outcomes[Policy::race], best_single);
}

}  // namespace
}  // namespace htcgrid::bench

int main(int argc, char** argv) {
    const auto argument = [&](int position, int otherwise) {
        return position < argc ? htcgrid::to_integer<int>(argv[position]).value_or(0) : otherwise;
    };
    const std::array numbers{argument(1, 1), argument(2, 20), argument(3, 120)};
    if (numbers[0] < 1 || numbers[1] < numbers[0] || numbers[2] < 10) {
        fmt::print(stderr, "Usage: site_choice [FIRST_SEED LAST_SEED [DAYS]], with at least 10 days\n");
        return 2;
    }
    htcgrid::bench::compare(numbers[0], numbers[1], numbers[2]);
}
