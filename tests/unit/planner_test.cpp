#include "controller/planner.hpp"

#include <set>

#include "controller/local_plan.hpp"
#include "controller/tracker.hpp"
#include "libhtcgrid/config/ticket.hpp"
#include "tests/support.hpp"

using namespace htcgrid;
using namespace htcgrid::controller;
using namespace std::literals;

namespace {

/// One site with 48-core nodes, and partitions of an hour.
struct Cluster {
    Cluster() { add_site("a"); }

    SiteDefinition& add_site(const char* name) {
        const SiteDefinition site{
            .name = name, .scheduler = Scheduler::slurm, .cores = 48, .memory = 96 << 20};
        return rules_of(now.snapshot.sites.emplace_back(resolve_site(site, {})));
    }

    SiteDefinition& rules() { return rules_of(now.snapshot.sites.front()); }
    static SiteDefinition& rules_of(SiteInfo& site) {
        return site.definition ? *site.definition : site.definition.emplace();
    }

    CapacityNeed& want(std::int64_t tasks, const Resources& each = {.time = 50min},
                       const char* owner = "ann") {
        return now.needs.emplace_back(
            CapacityNeed{.demand = {.owner = owner, .resources = each}, .tasks = tasks});
    }

    /// Carries the plan out, and returns how many it ordered.
    std::size_t step() {
        plan = plan_partitions(now);
        auto& partitions = now.snapshot.partitions;
        std::erase_if(partitions, [&](const PartitionInfo& partition) {
            return std::ranges::count(plan.releases, partition.id, &Release::partition) > 0;
        });
        for (const PartitionOrder& order : plan.orders) {
            now.turns[fairness_group(order.group)] = last_id + 1;
            partitions.push_back({.id = PartitionId{++last_id},
                                  .site = order.site,
                                  .state = PartitionState::queued,
                                  .group = order.group,
                                  .tag = "tag",
                                  .nodes = order.nodes,
                                  .cores = order.cores,
                                  .time_limit = order.time});
        }
        return plan.orders.size();
    }

    PartitionInfo& start(std::size_t position, int tasks, Duration time_left = 58min) {
        PartitionInfo& partition = now.snapshot.partitions.at(position);
        partition.state = PartitionState::running;
        partition.joined = partition.launchers = 1;
        partition.capacity = partition.largest_node = now.snapshot.sites.front().node;
        partition.tasks = partition.used.cores = tasks;
        partition.open_nodes = {{partition.capacity, partition.used}};
        partition.busy_time = 50min;
        partition.time_left = time_left;
        partition.run_time = 1h - time_left;
        return partition;
    }

    PlannerInput now;
    Plan plan;
    std::int64_t last_id = 0;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(planner, Cluster)

BOOST_AUTO_TEST_CASE(long_tasks_get_a_slot_each_and_what_is_queued_is_not_ordered_twice) {
    CapacityNeed& need = want(14);
    BOOST_TEST(step() == 1U);
    need.tasks = 97;
    BOOST_TEST(step() == 2U);
    BOOST_TEST(step() == 0U);
    need.tasks = 100'000;
    BOOST_TEST(step() == 7U);
}

BOOST_AUTO_TEST_CASE(brief_tasks_count_by_their_total_time_as_their_finished_ones_show_it) {
    CapacityNeed& need = want(100'000);
    need.mean_time = 500ms;
    need.is_mean_reliable = true;
    BOOST_TEST(step() == 2U);  // 50,000 seconds, and a partition is worth having for 48 times ten minutes.
    rules().fill = 2min;
    BOOST_TEST(step() == 7U);
}

BOOST_AUTO_TEST_CASE(tasks_of_unknown_length_get_four_partitions_and_more_as_they_prove_long) {
    CapacityNeed& need = want(10'000, {});
    BOOST_TEST(step() == 4U);
    start(0, 48, 57min);
    need.age = 3min;
    BOOST_TEST(step() == 6U);
}

BOOST_AUTO_TEST_CASE(parts_of_nodes_double_as_the_work_grows_and_the_last_allowed_is_whole) {
    now.snapshot.sites.front().rules.divides_nodes = true;
    rules().max_partitions = 4;
    CapacityNeed& need = want(0);
    for (const auto& [tasks, cores] : {std::pair{3, 3}, {4, 6}, {10, 12}, {22, 48}}) {
        need.tasks = tasks;
        BOOST_TEST_REQUIRE(step() == 1U);
        BOOST_TEST(plan.orders.front().cores == cores);
    }
}

BOOST_AUTO_TEST_CASE(a_gang_starts_only_in_allocations_that_can_run_it_and_others_are_replaced) {
    Demand& demand = want(1, {.cpus = 8, .mode = NodeMode::co}).demand;
    demand.placement = Placement::own;
    demand.queue = 7;
    now.gangs.push_back(
        {.gathering_for = 1min, .members = {{.demand = demand, .allocation = MemberAllocation{"a"}}}});
    expect_long_runs(now.gangs, now.needs);
    BOOST_TEST(step() == 1U);
    const auto starts = [&] { return decide(now.gangs.front(), now.snapshot).step == GangStep::start; };
    start(0, 0).open_nodes.clear();
    BOOST_TEST(!starts());
    start(0, 0).largest_node.cores = 4;
    BOOST_TEST(!starts());
    start(0, 0, 31min);
    BOOST_TEST(starts());
    start(0, 0, 29min).placement = Placement::own;
    now.snapshot.partitions.front().idle_time = 31min;
    BOOST_TEST(!starts());
    BOOST_TEST(step() == 1U);
    BOOST_TEST((plan.releases.size() == 1U && !plan.releases.front().is_fault));
}

BOOST_AUTO_TEST_CASE(memory_and_whole_nodes_count_as_well_as_cores) {
    want(6, {.memory = 48 << 20, .time = 50min});
    BOOST_TEST(step() == 3U);
    want(2, {.time = 50min, .mode = NodeMode::co});
    BOOST_TEST(step() == 2U);
}

BOOST_AUTO_TEST_CASE(groups_never_share_unless_the_site_does) {
    want(1);
    want(1, {}, "bob");
    want(1).demand.project = "other";
    BOOST_TEST(plan_partitions(now).orders.size() == 3U);
    rules().is_shared = true;
    BOOST_TEST(step() == 1U);
    BOOST_TEST(!plan.orders.front().group.owner);
}

BOOST_AUTO_TEST_CASE(owners_take_turns_under_the_limits) {
    rules().max_partitions = 5;
    want(10'000);
    want(10'000).demand.project = "other";
    want(10'000, {.time = 50min}, "bob");
    const auto owners = [&] {
        std::string letters;
        for (const PartitionOrder& order : plan_partitions(now).orders) letters += order.group.owner->front();
        return letters;
    };
    BOOST_TEST(owners() == "ababa");
    rules().max_per_user = 1;
    BOOST_TEST(owners() == "ab");
}

BOOST_AUTO_TEST_CASE(a_newcomer_gets_the_place_of_a_queued_partition_but_not_of_a_busy_one) {
    rules().max_partitions = 2;
    want(10'000);
    step();
    start(0, 48);
    want(1, {}, "bob");
    step();
    BOOST_TEST(number(plan.releases.at(0).partition) == 2);
    step();
    BOOST_TEST(plan.orders.at(0).group.owner.value_or("") == "bob");
    start(1, 1);
    want(1, {}, "eve");
    BOOST_TEST(step() + plan.releases.size() == 0U);
}

BOOST_AUTO_TEST_CASE(groups_that_outnumber_the_places_take_turns) {
    rules().max_partitions = 1;
    want(10'000).demand.project = "long";
    want(10'000, {.time = 1s}).demand.project = "short";
    std::string letters;
    for (int round = 0; round < 4; ++round) {
        now.snapshot.partitions.clear();
        step();
        letters += plan.orders.at(0).group.project.value_or("?").front();
    }
    BOOST_TEST(letters == "lsls");
}

BOOST_AUTO_TEST_CASE(no_place_is_cleared_that_would_only_go_back_to_its_holder) {
    rules().max_partitions = 5;
    want(10'000);
    want(10'000, {.time = 50min}, "bob");
    step();
    for (const int position : {0, 1, 2, 4}) start(position, 48);
    want(1).demand.project = "other";
    BOOST_TEST(step() + plan.releases.size() == 0U);
}

BOOST_AUTO_TEST_CASE(free_cores_on_several_nodes_are_no_room_for_a_wide_task) {
    rules().nodes = 2;
    CapacityNeed& need = want(2);
    step();
    start(0, 2).open_nodes.assign(2, {now.snapshot.sites[0].node, {.cores = 1}});
    need.demand.resources.cpus = 48;
    need.tasks = 1;
    BOOST_TEST(step() == 1U);
}

BOOST_AUTO_TEST_CASE(a_partition_in_quarantine_is_kept_while_another_is_ordered) {
    want(1);
    step();
    PartitionInfo& partition = start(0, 0);
    partition.open_nodes.clear();
    partition.idle_time = 5min;
    BOOST_TEST((step() == 1 && plan.releases.empty()));
}

BOOST_AUTO_TEST_CASE(a_node_in_quarantine_for_one_owner_is_no_room_for_that_owner) {
    want(1);
    step();
    start(0, 0).open_nodes[0].refused_owner = "bob";
    BOOST_TEST(step() == 0U);
    start(0, 0).open_nodes[0].refused_owner = "ann";
    BOOST_TEST(step() == 1U);
}

BOOST_AUTO_TEST_CASE(a_partition_on_drained_nodes_gives_up_its_place_after_the_idle_time) {
    rules().max_partitions = 1;
    want(1);
    step();
    PartitionInfo& partition = start(0, 0);
    partition.open_nodes.clear();
    BOOST_TEST(step() + plan.releases.size() == 0U);
    partition.idle_time = 5min;
    step();
    BOOST_TEST(plan.releases.size() == 1U);
}

BOOST_AUTO_TEST_CASE(many_parallel_jobs_that_fail_pause_together_and_probe_singly) {
    for (int queue = 1; queue <= 20; ++queue) {
        want(1, {.mode = NodeMode::co, .nodes = 2}).demand.queue = queue;
        now.needs.back().demand.placement = Placement::own;
        if (queue <= 4)
            now.snapshot.backoffs.push_back(
                {.site = "a", .owner = "ann", .queue = queue, .failures_in_a_row = 1, .age = 1s});
    }
    BOOST_TEST(step() == 0U);
    for (SubmitBackoff& backoff : now.snapshot.backoffs) backoff.age = 2s;
    BOOST_TEST(step() == 1U);
    BOOST_TEST(step() == 0U);
}

BOOST_AUTO_TEST_CASE(a_load_that_wavers_neither_cancels_nor_orders) {
    CapacityNeed& need = want(100'000, {.time = 1s});
    BOOST_TEST(step() == 4U);
    for (const std::int64_t tasks : {60'000, 110'000, 50'000, 100'000}) {
        need.tasks = tasks;
        BOOST_TEST(step() + plan.releases.size() == 0U);
    }
}

BOOST_AUTO_TEST_CASE(surplus_outlasts_a_lull_beside_busy_partitions_and_goes_at_once_otherwise) {
    want(144);
    step();
    now.needs.clear();
    BOOST_TEST(plan_partitions(now).releases.size() == 3U);
    start(0, 1).idle_time = 1h;
    step();
    BOOST_TEST((plan.releases.empty() && plan.surplus.size() == 2));
    for (const PartitionId partition : plan.surplus) now.surplus_for[partition] = 1min;
    step();
    BOOST_TEST(now.snapshot.partitions.size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_partition_with_too_little_time_is_replaced_and_goes_when_idle) {
    CapacityNeed& need = want(10, {});
    step();
    start(0, 1, 5min).has_had_tasks = true;
    BOOST_TEST(step() == 0U);
    need.demand.usual_time = 10min;
    BOOST_TEST((step() == 1 && plan.releases.empty()));
    start(0, 0, 5min);
    step();
    BOOST_TEST(!plan.releases.at(0).is_fault);
}

BOOST_AUTO_TEST_CASE(nodes_smaller_than_promised_are_a_failure_and_no_cause_to_order_for_ever) {
    want(1, {.cpus = 48});
    step();
    start(0, 0).largest_node.cores = 24;
    step();
    BOOST_TEST(plan.releases.at(0).is_fault);
}

BOOST_AUTO_TEST_CASE(after_failures_one_probe_goes_out_and_a_healthy_site_comes_first) {
    want(10'000);
    SubmitBackoff& backoff = now.snapshot.backoffs.emplace_back(
        SubmitBackoff{.site = "a", .owner = "ann", .failures_in_a_row = 4, .age = 7s});
    BOOST_TEST(step() == 0U);
    backoff.age = 8s;
    add_site("b").max_partitions = 2;
    step();
    std::string sites;
    for (const PartitionOrder& order : plan.orders) sites += order.site;
    BOOST_TEST(sites == "bba");
    BOOST_TEST(step() == 0U);
}

BOOST_AUTO_TEST_CASE(the_quickest_site_is_filled_to_its_limit_before_the_next) {
    add_site("b").max_partitions = 2;
    now.snapshot.sites[0].waits = {{1, 1h, 30min, 0h, true}};
    want(3 * 48);
    step();
    std::string sites;
    for (const PartitionOrder& order : plan.orders) sites += order.site;
    BOOST_TEST(sites == "bba");
}

BOOST_AUTO_TEST_CASE(a_race_queues_at_each_site_until_one_has_started) {
    add_site("b");
    add_site("c");
    CapacityNeed& need = want(1);
    need.demand.site = "a,b";
    need.is_race = true;
    BOOST_TEST(step() == 2U);
    BOOST_TEST((step() == 0U && plan.releases.empty() && plan.surplus.empty()));
    start(1, 0);
    BOOST_TEST(step() == 0U);
    BOOST_TEST((now.snapshot.partitions.size() == 1 && now.snapshot.partitions[0].site == "b"));
}

BOOST_AUTO_TEST_CASE(an_overdue_partition_or_one_at_a_silent_site_gets_one_rival_at_a_time) {
    add_site("b");
    add_site("c");
    now.snapshot.sites[1].waits = {{1, 1h, 10min, 0h, true}};
    now.snapshot.sites[2].waits = {{1, 1h, 20min, 0h, true}};
    want(1);
    BOOST_TEST((step() == 1U && plan.orders[0].site == "a"));
    now.snapshot.partitions[0].age = 10min;
    BOOST_TEST(step() == 0U);
    now.snapshot.partitions[0].age = 30min;
    BOOST_TEST((step() == 1U && plan.orders[0].site == "b"));
    BOOST_TEST((step() == 0U && plan.releases.empty()));
    now.snapshot.sites[1].problem = "no answer";
    BOOST_TEST((step() == 1U && plan.orders[0].site == "c"));
}

BOOST_AUTO_TEST_CASE(a_parallel_job_gets_an_allocation_of_its_size_and_time) {
    const JobDescription job{.resources = {.cpus = 100, .time = 10min}, .own_allocation = true};
    now.needs.push_back({.demand = demand_of("ann", job, now.snapshot.sites), .tasks = 1});
    BOOST_TEST(now.needs[0].demand.resources.cpus == 34);
    want(1);
    BOOST_TEST(step() == 2U);
    const PartitionOrder& own = plan.orders.back();
    BOOST_TEST((own.nodes == 3 && own.time == 13min && own.group.queue != 0));
}

BOOST_AUTO_TEST_CASE(each_order_of_three_dispatchers_comes_up_once_in_six_partitions) {
    std::set<std::string> orders;
    for (std::int64_t id = 1; id <= 6; ++id) {
        std::string hosts;
        for (const Address& address : order_for_partition({{"a"}, {"b"}, {"c"}}, PartitionId{id}))
            hosts += address.host;
        orders.insert(hosts);
    }
    BOOST_TEST(orders.size() == 6U);
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(local_plan)

namespace {

LocalSiteState local_site_state() {
    const ResourceSet size{4, 100};
    return {.site = {.name = "local", .node = size, .time_limit = 30min},
            .partitions = {{.state = PartitionState::running,
                            .launchers = 1,
                            .joined = 1,
                            .capacity = size,
                            .time_left = 10min}}};
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_partition_that_is_still_starting_is_not_ordered_twice) {
    auto state = local_site_state();
    state.partitions = {{.state = PartitionState::queued}};
    BOOST_TEST(!plan_local_site(state).start);
    state.partitions[0].age = 2min;
    BOOST_TEST(plan_local_site(state).start);
}

BOOST_AUTO_TEST_CASE(failures_slow_the_site_down) {
    auto state = local_site_state();
    state.partitions.clear();
    state.pause_left = 0s;
    BOOST_TEST(plan_local_site(state).start);
    state.pause_left = 1s;
    BOOST_TEST(!plan_local_site(state).start);
}

BOOST_AUTO_TEST_CASE(a_resized_partition_finishes_its_tasks_first) {
    auto state = local_site_state();
    state.site.node.cores = 8;
    state.partitions[0].tasks = 1;
    BOOST_TEST(plan_local_site(state).drain.size() == 1U);
    state.partitions[0].state = PartitionState::draining;
    BOOST_TEST(plan_local_site(state).cancel.empty());
    state.partitions[0].tasks = 0;
    BOOST_TEST(plan_local_site(state).cancel.size() == 1U);
}

BOOST_AUTO_TEST_CASE(an_idle_partition_is_replaced_only_for_a_task_that_a_new_one_could_run) {
    auto state = local_site_state();
    state.runnable = {{.resources = {.time = 2h}}, {.resources = {.cpus = 9, .time = 20min}}};
    BOOST_TEST(!plan_local_site(state).start);
    state.runnable.push_back({.resources = {.time = 20min}});
    BOOST_TEST(plan_local_site(state).start);
}

BOOST_AUTO_TEST_SUITE_END()
