#include <cmath>
#include <list>
#include <random>

#include "controller/planner.hpp"
#include "launcher/dispatcher/matcher.hpp"
#include "launcher/dispatcher/queue_depths.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/drains.hpp"
#include "libhtcgrid/model/site.hpp"
#include "tests/support.hpp"

using namespace htcgrid;
using namespace std::literals;

namespace {

constexpr int simulated_node_cores = 8;
constexpr Duration simulated_tick = 1min;
constexpr Duration simulated_half_life = 4h;

/// A user with an endless job, whose tasks take between 2 and 14 minutes.
struct BusyUser {
    std::string name;
    Resources needs = Resources();
};

/// The real planner orders the partitions, and the real matcher fills them.
class ShareSimulation {
public:
    ShareSimulation(std::vector<BusyUser> users, ShareTable table, bool is_shared, unsigned seed)
        : users_{std::move(users)}, table_{std::move(table)}, random_{seed} {
        site_ = {.name = "cluster",
                 .node = {simulated_node_cores, 1000, Amounts{"gpus=2"}},
                 .time_limit = 2h,
                 .definition = SiteDefinition{.name = "cluster",
                                              .scheduler = Scheduler::slurm,
                                              .is_shared = is_shared,
                                              .max_partitions = 12}};
    }

    void run(Duration time) {
        for (const Duration end = now_ + time; now_ < end; now_ += simulated_tick) {
            end_tasks_and_allocations();
            plan();
            dispatch();
            count_use();
        }
    }

    std::map<std::string, double> used_core_hours;
    std::map<ShareHolder, Charge> peaks;
    std::size_t most_partitions = 0;

private:
    struct Run {
        const BusyUser* user;
        Duration ends;
    };
    struct Allocation {
        PartitionInfo info;
        Duration starts;
        Duration last_busy;
        std::vector<Run> runs{};
    };

    Duration draw_minutes(int least, int most) {
        return std::chrono::minutes{least + random_() % (most - least + 1)};
    }

    static Demand demand_of(const BusyUser& user) { return {.owner = user.name, .resources = user.needs}; }

    void end_tasks_and_allocations() {
        for (Allocation& one : allocations_) {
            std::erase_if(one.runs, [&](const Run& run) {
                if (run.ends > now_) return false;
                ++one.info.finished_tasks;
                return true;
            });
        }
        std::erase_if(allocations_, [&](const Allocation& one) { return now_ >= one.starts + 2h; });
    }

    [[nodiscard]] static ResourceSet used_on(const Allocation& one, const ResourceSet& node) {
        ResourceSet used;
        for (const Run& run : one.runs) used += footprint(run.user->needs, node);
        return used;
    }

    /// The state is what the store would give, with the time limits of running tasks reserved.
    [[nodiscard]] ShareState state() const {
        auto table = std::make_shared<ShareTable>(table_);
        for (const auto& [user, cores] : recent_cores_)
            table->add_past_use(user, "", {.recent_cores = cores});
        ShareState shares{table};
        for (const auto& [user, hours] : charged_hours_)
            shares.balances_of(user, "").charge({.core_hours = hours});
        for (const Allocation& one : allocations_) {
            for (const Run& run : one.runs) {
                const OwnerBalances balances = shares.balances_of(run.user->name, "");
                const Charge charge = charge_of(run.user->needs, simulated_node_cores);
                balances.charge({charge.cores, charge.devices});
                balances.hold_cores(charge.cores);
            }
        }
        return shares;
    }

    void describe(Allocation& one) const {
        if (now_ < one.starts) return;
        PartitionInfo& info = one.info;
        if (!one.runs.empty()) one.last_busy = now_;
        info.state = PartitionState::running;
        info.joined = info.launchers = 1;
        info.capacity = info.largest_node = site_.node;
        info.used = used_on(one, site_.node);
        info.tasks = static_cast<int>(one.runs.size());
        info.has_had_tasks = info.finished_tasks > 0;
        info.open_nodes = {{site_.node, info.used}};
        info.run_time = now_ - one.starts;
        info.time_left = one.starts + 2h - now_;
        info.idle_time = now_ - one.last_busy;
    }

    void plan() {
        const ShareState shares = state();
        controller::PlannerInput input{.snapshot = {.sites = {site_}},
                                       .shares = std::make_shared<ShareTable>(shares.table())};
        for (Allocation& one : allocations_) {
            describe(one);
            input.snapshot.partitions.push_back(one.info);
        }
        for (const BusyUser& user : users_)
            input.needs.push_back(
                {.demand = demand_of(user), .tasks = 1'000'000, .mean_time = 8min, .is_mean_reliable = true});
        limit_to_shares(input.needs, shares, simulated_node_cores);
        const controller::Plan plan = controller::plan_partitions(input);
        std::erase_if(allocations_, [&](const Allocation& one) {
            return std::ranges::count(plan.releases, one.info.id, &controller::Release::partition) > 0;
        });
        for (const PartitionOrder& order : plan.orders) {
            const PartitionInfo info{.id = PartitionId{++last_partition_},
                                     .site = order.site,
                                     .state = PartitionState::queued,
                                     .group = order.group,
                                     .tag = "a",
                                     .nodes = order.nodes,
                                     .cores = order.cores,
                                     .time_limit = order.time};
            const Duration starts = now_ + draw_minutes(1, 5);
            allocations_.push_back({info, starts, starts});
        }
        most_partitions = std::max(most_partitions, allocations_.size());
    }

    void dispatch() {
        std::vector<Allocation*> running;
        std::vector<dispatcher::AvailableLauncher> launchers;
        std::map<const BusyUser*, int> claimed;
        for (Allocation& one : allocations_) {
            if (now_ < one.starts) continue;
            running.push_back(&one);
            const Offer offer{site_.name, one.info.group, site_.node, one.starts + 2h - now_};
            dispatcher::AvailableLauncher& launcher = launchers.emplace_back(offer, used_on(one, site_.node));
            for (const Run& run : one.runs) {
                ++claimed[run.user];
                launcher.devices.take(footprint(run.user->needs, site_.node), site_.node);
            }
        }
        std::vector<store::RunnableJob> jobs;
        jobs.reserve(users_.size());
        for (const BusyUser& user : users_)
            jobs.push_back({.demand = demand_of(user), .claimed = claimed[&user], .available = 1'000'000});
        for (const dispatcher::Match& one : dispatcher::match(jobs, launchers, state())) {
            const BusyUser& user = users_[one.job];
            running[one.launcher]->runs.push_back({&user, now_ + draw_minutes(2, 14)});
            charged_hours_[user.name] += core_hours(user.needs.cpus, user.needs.time);
        }
    }

    void count_use() {
        const double kept = std::exp2(-in_seconds(simulated_tick) / in_seconds(simulated_half_life));
        for (auto& [user, cores] : recent_cores_) cores *= kept;
        std::map<ShareHolder, Charge> now;
        for (const Allocation& one : allocations_) {
            for (const Run& run : one.runs) {
                const Resources& needs = run.user->needs;
                used_core_hours[run.user->name] += core_hours(needs.cpus, simulated_tick);
                recent_cores_[run.user->name] += needs.cpus * (1 - kept);
                for (const ShareHolder& holder : table_.holders_of(run.user->name, ""))
                    now[holder] += {needs.cpus, std::llround(needs.gpus * whole_amount)};
            }
        }
        for (const auto& [holder, charge] : now) {
            Charge& peak = peaks[holder];
            peak = {std::max(peak.cores, charge.cores), std::max(peak.devices, charge.devices)};
        }
    }

    std::vector<BusyUser> users_;
    ShareTable table_;
    std::mt19937 random_;
    SiteInfo site_;
    Duration now_{};
    std::list<Allocation> allocations_;
    std::int64_t last_partition_ = 0;
    std::map<std::string, double> recent_cores_;
    std::map<std::string, double> charged_hours_;
};

ShareHolder group_named(const char* name) {
    return {ShareKind::group, name};
}

ShareTable two_groups(const ShareTerms& physics, const ShareTerms& biology) {
    ShareTable table;
    table.terms[group_named("physics")] = physics;
    table.terms[group_named("biology")] = biology;
    table.groups = {
        {"ann", "physics"}, {"amy", "physics"}, {"bob", "biology"}, {"ben", "biology"}, {"bea", "biology"}};
    return table;
}

/// Returns the first letter of the owner of each task that the matcher gives to one idle node.
std::string owners_in_turn(const ShareTable& table, const std::vector<store::RunnableJob>& jobs, int cores) {
    std::string letters;
    const dispatcher::AvailableLauncher node{.offer = {.node = {cores}}};
    for (const dispatcher::Match& one :
         dispatcher::match(jobs, {node}, ShareState{std::make_shared<ShareTable>(table)}))
        letters += jobs[one.job].demand.owner.front();
    return letters;
}

store::RunnableJob job_of_owner(const char* owner, int cpus = 1, const char* project = "") {
    return {.demand = {.owner = owner, .project = project, .resources = {.cpus = cpus}}, .available = 1000};
}

}  // namespace

BOOST_AUTO_TEST_SUITE(shares)

BOOST_AUTO_TEST_CASE(groups_with_weights_of_three_and_one_get_their_shares) {
    // The smaller group has more users and wider tasks, and neither may gain it anything.
    const std::vector<BusyUser> users{{"ann", {.time = 15min}},
                                      {"amy", {.cpus = 2, .time = 15min}},
                                      {"bob", {.cpus = 4, .time = 15min}},
                                      {"ben", {.time = 15min}},
                                      {"bea", {.cpus = 2, .time = 15min}}};
    for (unsigned seed = 1; seed <= 4; ++seed) {
        const bool is_shared = seed % 2 == 0;
        BOOST_TEST_INFO_SCOPE("seed " << seed);
        ShareSimulation simulation{users, two_groups({.weight = 3}, {.weight = 1}), is_shared, seed};
        simulation.run(16h);
        auto& used = simulation.used_core_hours;
        const double physics = used["ann"] + used["amy"];
        const double biology = used["bob"] + used["ben"] + used["bea"];
        BOOST_TEST_MESSAGE("physics has " << physics / (physics + biology) << " of " << physics + biology);
        BOOST_TEST(physics + biology > 0.8 * 16 * 12 * simulated_node_cores);
        BOOST_TEST(biology / (physics + biology) == 0.25, boost::test_tools::tolerance(0.05));
        BOOST_TEST(used["ann"] == used["amy"], boost::test_tools::tolerance(0.1));
    }
}

BOOST_AUTO_TEST_CASE(no_limit_is_ever_exceeded_and_no_partitions_are_ordered_beyond_them) {
    const std::vector<BusyUser> users{{"ann", {.time = 15min}},
                                      {"amy", {.cpus = 3, .time = 15min}},
                                      {"bob", {.cpus = 2, .gpus = 1, .time = 15min}},
                                      {"eve", {.cpus = 2, .time = 15min}}};
    ShareTable table = two_groups({.max_cores = 20}, {.max_gpus = 3});
    table.terms[{ShareKind::user, each_user}] = {.max_cores = 14};
    table.terms[{ShareKind::user, "eve"}] = {.core_hours = 30};
    for (unsigned seed = 1; seed <= 4; ++seed) {
        BOOST_TEST_INFO_SCOPE("seed " << seed);
        ShareSimulation simulation{users, table, seed % 2 == 0, seed};
        simulation.run(6h);
        BOOST_TEST(simulation.peaks[group_named("physics")].cores == 20);
        BOOST_TEST(simulation.peaks[group_named("biology")].devices == 3 * whole_amount);
        for (const BusyUser& user : users) {
            BOOST_TEST((simulation.peaks[{ShareKind::user, user.name}].cores) <= 14);
            BOOST_TEST(simulation.used_core_hours[user.name] > 10);
        }
        BOOST_TEST(simulation.used_core_hours["eve"] <= 30);
        BOOST_TEST(simulation.most_partitions < 12U);
    }
}

BOOST_AUTO_TEST_CASE(recent_use_puts_an_owner_back) {
    ShareTable table;
    table.add_past_use("ann", "", {.recent_cores = 2.2});
    BOOST_TEST(owners_in_turn(table, {job_of_owner("ann"), job_of_owner("bob")}, 6) == "bbbaba");
}

BOOST_AUTO_TEST_CASE(a_project_with_a_weight_competes_in_place_of_its_owners_group) {
    ShareTable table = two_groups({.weight = 100}, {.weight = 1});
    table.terms[{ShareKind::project, "small"}] = {.weight = 1};
    BOOST_TEST(std::ranges::count(
                   owners_in_turn(table, {job_of_owner("ann", 1, "small"), job_of_owner("bob")}, 8), 'a') ==
               4);
}

BOOST_AUTO_TEST_CASE(small_tasks_do_not_starve_a_wide_one_under_a_limit) {
    auto table = std::make_shared<ShareTable>();
    table->terms[{ShareKind::user, "ann"}] = {.max_cores = 4};
    std::vector jobs{job_of_owner("ann"), job_of_owner("ann", 4)};
    jobs[0].claimed = 3;
    ShareState state{table};
    state.balances_of("ann", "").charge({.cores = 3});
    const dispatcher::AvailableLauncher node{.offer = {.node = {64}}};
    BOOST_TEST(dispatcher::match(jobs, {node}, state).empty());
    jobs.pop_back();
    BOOST_TEST(dispatcher::match(jobs, {node}, state).size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_job_whose_budget_is_spent_reserves_no_limit_against_others) {
    auto table = std::make_shared<ShareTable>();
    table->terms[{ShareKind::user, "ann"}] = {.max_cores = 4};
    table->terms[{ShareKind::project, "spent"}] = {.core_hours = 0};
    std::vector jobs{job_of_owner("ann"), job_of_owner("ann", 4, "spent")};
    jobs[0].claimed = 3;
    ShareState state{table};
    state.balances_of("ann", "").charge({.cores = 3});
    const dispatcher::AvailableLauncher node{.offer = {.node = {64}}};
    BOOST_TEST(dispatcher::match(jobs, {node}, state).size() == 1U);
}

BOOST_AUTO_TEST_CASE(among_many_queues_one_that_uses_up_its_jobs_gets_more_of_them_read) {
    dispatcher::QueueDepths depths;
    const std::array nodes{dispatcher::AvailableLauncher{.offer = {.node = {64}}}};
    depths.begin_round(nodes);
    BOOST_TEST(depths.depth_of(1, 2) == 80);
    BOOST_TEST(depths.depth_of(1, 1000) == 1);
    std::vector jobs(1000, job_of_owner("ann"));
    for (std::size_t job = 0; job < jobs.size(); ++job) jobs[job].queue = static_cast<std::int64_t>(job);
    jobs[1].available = 1;
    BOOST_TEST(!depths.end_round(jobs, std::array{dispatcher::Match{.job = 0}}));
    BOOST_TEST(depths.end_round(jobs, std::array{dispatcher::Match{.job = 1}}));
    BOOST_TEST((depths.depth_of(0, 1000) == 1 && depths.depth_of(1, 1000) == 3));
}

BOOST_AUTO_TEST_CASE(among_many_jobs_of_brief_tasks_a_turn_has_several_and_the_weights_hold) {
    std::vector<store::RunnableJob> jobs;
    for (int job = 0; job < 100; ++job) {
        jobs.push_back(job_of_owner(job % 2 == 0 ? "ann" : "bob"));
        jobs.back().available = 32;
        jobs.back().mean_run = 1ms;
    }
    const ShareState state{std::make_shared<ShareTable>(two_groups({.weight = 3}, {.weight = 1}))};
    std::map<std::size_t, int> tasks_by_job;
    int anns = 0;
    for (const auto& match : dispatcher::match(jobs, {{.offer = {.node = {640}}}}, state)) {
        ++tasks_by_job[match.job];
        anns += match.job % 2 == 0 ? 1 : 0;
    }
    BOOST_TEST(tasks_by_job.size() == 40U);
    BOOST_TEST(anns == 480);
}

BOOST_AUTO_TEST_CASE(a_drain_covers_its_node_with_or_without_a_domain) {
    const DrainList drains{
        {{DrainScope::node, "n1"}, {DrainScope::node, "n2", "a"}, {DrainScope::site, "c"}}};
    BOOST_TEST((drains.find("a", "n1.example.org") && drains.find("a", "n2") && drains.find("c", "n9")));
    BOOST_TEST((drains.find("a", "N1") && DrainList{{{DrainScope::node, "n3.example.org"}}}.find("a", "n3")));
    BOOST_TEST((!drains.find("a", "n10") && !drains.find("b", "n2") && !drains.find("n1") &&
                !drains.find("a", "c")));
}

BOOST_AUTO_TEST_SUITE_END()
