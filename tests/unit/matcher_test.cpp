#include "launcher/dispatcher/matcher.hpp"

#include <algorithm>

#include "launcher/dispatcher/peer.hpp"
#include "tests/support.hpp"

using namespace htcgrid;
using namespace htcgrid::dispatcher;
using namespace std::literals;
using store::RunnableJob;

namespace {

RunnableJob job(std::int64_t turn, const Resources& needs = {}, const char* owner = "ann") {
    return {.demand = {.owner = owner, .resources = needs}, .turn = turn, .available = 1000};
}

AvailableLauncher node_of(int cores, int used = 0, int prefetch = 0) {
    return {
        .offer = {.node = {cores, 100, Amounts{"gpus=1"}}}, .used = {.cores = used}, .prefetch = prefetch};
}

/// A letter a task: a for the first job, b for the second.
std::string order(const std::vector<RunnableJob>& jobs, const std::vector<AvailableLauncher>& takers,
                  const ShareState& shares = {}, const PoolState& pools = {}) {
    std::string letters;
    for (const Match& one : match(jobs, takers, shares, pools)) letters += static_cast<char>('a' + one.job);
    return letters;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(matcher)

BOOST_AUTO_TEST_CASE(jobs_take_turns_oldest_first) {
    BOOST_TEST(order({job(2), job(1), job(3)}, {node_of(7)}) == "bacbacb");
}

BOOST_AUTO_TEST_CASE(the_job_with_fewer_cores_catches_up) {
    std::vector jobs{job(1), job(2)};
    jobs[0].claimed = 3;
    BOOST_TEST(order(jobs, {node_of(8, 3)}) == "bbbab");
}

BOOST_AUTO_TEST_CASE(priority_rules_within_an_owner_and_not_between_owners) {
    std::vector jobs{job(1), job(2), job(3, {}, "bob")};
    jobs[1].priority = 9;
    BOOST_TEST(order(jobs, {node_of(4)}) == "bcbc");
}

BOOST_AUTO_TEST_CASE(an_owner_with_many_jobs_gets_no_more_than_one_with_few) {
    BOOST_TEST(order({job(1), job(2), job(3), job(4, {}, "bob")}, {node_of(6)}) == "adbdcd");
    ShareState shares;
    shares.balance_of({ShareKind::user, "ann"}).turn = 5;
    BOOST_TEST(order({job(1), job(2, {}, "bob")}, {node_of(1)}, shares) == "b");
}

BOOST_AUTO_TEST_CASE(a_partition_takes_only_its_group_and_site) {
    std::vector jobs{job(1, {}, "bob"), job(2), job(3, {.mode = NodeMode::co}), job(4), job(5)};
    jobs[1].demand.project = "other";
    jobs[3].demand.site = "elsewhere";
    AvailableLauncher launcher = node_of(2);
    launcher.offer.group = {"ann", "", NodeMode::vn};
    BOOST_TEST(order(jobs, {launcher}) == "ee");
}

BOOST_AUTO_TEST_CASE(only_tasks_that_can_finish_in_time_start) {
    AvailableLauncher launcher = node_of(2);
    launcher.offer.longest_task = 20s;
    BOOST_TEST(order({job(1, {.time = 60s}), job(2, {.time = 5s})}, {launcher}) == "bb");
}

BOOST_AUTO_TEST_CASE(a_whole_node_task_has_its_node_to_itself) {
    BOOST_TEST(order({job(1, {.mode = NodeMode::co})}, {node_of(8), node_of(8, 1), node_of(4)}) == "aa");
}

BOOST_AUTO_TEST_CASE(work_spreads_over_nodes) {
    std::vector jobs{job(1)};
    jobs[0].available = 2;
    const auto matches = match(jobs, {node_of(4), node_of(4)}, {});
    BOOST_TEST(matches.at(0).launcher != matches.at(1).launcher);
}

BOOST_AUTO_TEST_CASE(small_tasks_do_not_starve_a_wide_one) {
    std::vector jobs{job(1), job(2, {.cpus = 4})};
    jobs[0].claimed = 2;
    BOOST_TEST(order(jobs, {node_of(4, 2)}).empty());
    BOOST_TEST(order(jobs, {node_of(4, 1), node_of(4, 2)}) == "aa");
}

BOOST_AUTO_TEST_CASE(waiting_for_a_gpu_or_memory_blocks_nobody_who_needs_neither) {
    std::vector jobs{job(1, {.gpus = 1}), job(2, {.memory = 80}), job(3, {.memory = 10}), job(4)};
    jobs[0].priority = jobs[1].priority = 9;
    AvailableLauncher launcher = node_of(3);
    launcher.used = {1, 50, Amounts{"gpus=1"}};
    BOOST_TEST(order(jobs, {launcher}) == "dd");
}

BOOST_AUTO_TEST_CASE(only_tasks_known_to_be_brief_are_prefetched) {
    std::vector jobs{job(1)};
    BOOST_TEST(order(jobs, {node_of(2, 0, 3)}) == "aa");
    jobs[0].mean_run = 1min;
    BOOST_TEST(order(jobs, {node_of(2, 0, 3)}) == "aa");
    jobs[0].mean_run = 1ms;
    BOOST_TEST(order(jobs, {node_of(2, 0, 3)}) == "aaaaa");
    jobs[0].nears_failure_limit = true;
    BOOST_TEST(order(jobs, {node_of(2, 0, 3)}) == "aa");
}

BOOST_AUTO_TEST_CASE(prefetching_does_not_take_what_is_kept_for_another_job) {
    for (const Resources& needs : {Resources{.memory = 20}, Resources{.gpus = 1}, Resources{.cpus = 4}}) {
        std::vector jobs{job(1, {.memory = 20, .gpus = needs.gpus}), job(2, needs)};
        jobs[0].mean_run = jobs[1].mean_run = 1ms;
        jobs[0].claimed = 5;
        AvailableLauncher launcher = node_of(4, 0, 3);
        launcher.used = {5, needs.memory * 5, amounts_of({.gpus = needs.gpus * 5})};
        BOOST_TEST(order({jobs[0]}, {launcher}) == "aa");
        BOOST_TEST(order(jobs, {launcher}).empty());
    }
}

BOOST_AUTO_TEST_CASE(prefetching_pauses_until_a_job_of_long_tasks_has_its_share) {
    std::vector jobs{job(1), job(2)};
    jobs[0].mean_run = 1ms;
    jobs[0].claimed = 5;
    jobs[1].claimed = 1;
    BOOST_TEST(order(jobs, {node_of(4, 6, 4)}).empty());
    jobs[1].claimed = 2;
    BOOST_TEST(order(jobs, {node_of(4, 7, 4)}) == "a");
    jobs[1].priority = 1;
    BOOST_TEST(order(jobs, {node_of(4, 7, 4)}).empty());
}

BOOST_AUTO_TEST_CASE(a_job_that_is_outranked_does_not_stop_its_betters_prefetching) {
    std::vector jobs{job(1), job(2)};
    jobs[0].mean_run = 1ms;
    jobs[0].claimed = 4;
    jobs[1].priority = -1;
    BOOST_TEST(order(jobs, {node_of(4, 4, 3)}) == "aaa");
}

BOOST_AUTO_TEST_CASE(a_small_job_goes_ahead_of_a_stream_that_does_not_outrank_it) {
    std::vector jobs{job(1), job(2)};
    jobs[0].mean_run = 1ms;
    jobs[0].claimed = 500;
    jobs[1].available = 3;
    const auto ahead = [&] {
        return std::ranges::count(match(jobs, {node_of(2, 500, 498)}, {}), true, &Match::is_expedited);
    };
    BOOST_TEST(ahead() == 1);  // It may be long.
    jobs[1].mean_run = 1ms;
    BOOST_TEST(ahead() == 3);
    jobs[1].priority = -1;
    BOOST_TEST(ahead() == 0);
    BOOST_TEST(
        order({jobs[1]}, {node_of(2, 500, 498)}).empty());  // What is prefetched may be all of a better job.
}

BOOST_AUTO_TEST_CASE(the_roomiest_node_gets_each_task_unless_all_will_be_full) {
    const auto nodes_for = [](int tasks, int large_node) {
        std::vector jobs{job(1)};
        jobs[0].available = tasks;
        std::string nodes;
        for (const Match& one : match(jobs, {node_of(2), node_of(large_node), node_of(3, 3), node_of(3)}, {}))
            nodes += std::to_string(one.launcher);
        return nodes;
    };
    BOOST_TEST(nodes_for(8, 4) == "11301301");
    BOOST_TEST(nodes_for(1000, 4) == "111133300");
    BOOST_TEST(nodes_for(104, 100).ends_with("1301301"));
}

BOOST_AUTO_TEST_CASE(streams_take_long_turns_only_among_themselves) {
    std::vector jobs{job(1), job(2)};
    jobs[0].mean_run = jobs[1].mean_run = 1ms;
    BOOST_TEST(order(jobs, {node_of(600)}) ==
               std::string(256, 'a') + std::string(256, 'b') + std::string(88, 'a'));
    jobs[1].mean_run = 1min;
    BOOST_TEST(order(jobs, {node_of(4)}) == "abab");
    jobs[1].mean_run = 1ms;
    jobs[1].available = 10;
    BOOST_TEST(order(jobs, {node_of(4)}) == "abab");
}

BOOST_AUTO_TEST_CASE(a_pool_limits_all_jobs_together_and_is_not_prefetched_from) {
    std::vector jobs{job(1), job(2), job(3)};
    jobs[0].demand.pools = jobs[1].demand.pools = Amounts{"solver=1"};
    BOOST_TEST(order(jobs, {node_of(6)}, {}, {Amounts{"solver=4"}, Amounts{"solver=1"}}) == "abcacc");
    jobs[0].mean_run = 1ms;
    BOOST_TEST(order({jobs[0]}, {node_of(2, 0, 100)}, {}, {Amounts{"solver=50"}}) == "aa");
}

BOOST_AUTO_TEST_CASE(a_large_request_reserves_a_pool_unless_it_could_never_have_it) {
    std::vector jobs{job(1), job(2)};
    jobs[0].demand.pools = Amounts{"solver=3"};
    jobs[1].demand.pools = Amounts{"solver=1"};
    BOOST_TEST(order(jobs, {node_of(6)}, {}, {Amounts{"solver=3"}, Amounts{"solver=1"}}) == "");
    BOOST_TEST(order(jobs, {node_of(6)}, {}, {Amounts{"solver=2"}}) == "bb");
}

BOOST_AUTO_TEST_CASE(fractions_of_a_gpu_fit_device_by_device) {
    AvailableLauncher launcher = node_of(8);
    launcher.offer.node.named = Amounts{"gpus=2"};
    BOOST_TEST(order({job(1, {.gpus = 0.6})}, {launcher}) == "aa");
    BOOST_TEST(order({job(1, {.gpus = 0.6}), job(2, {.gpus = 0.4})}, {launcher}) == "abab");
}

// An idle launcher is sent no cancels, and a result may wait long for room in the store.
BOOST_AUTO_TEST_CASE(a_launcher_with_a_free_slot_is_not_idle_until_its_result_has_come) {
    const AttemptKey attempt{JobId{1}, 1, 1};
    Peer peer{{.offer = node_of(1).offer}, {}};
    peer.assign(attempt, 0, "ann", "", {});
    wire::Report ending;
    set_id(*ending.add_ended()->mutable_attempt(), attempt);
    peer.apply_report(ending, {});
    BOOST_TEST((peer.has_room() && !peer.is_idle()));
    wire::Report result;
    set_id(*result.add_results()->mutable_attempt(), attempt);
    peer.apply_report(result, {});
    BOOST_TEST(peer.is_idle());
}

BOOST_AUTO_TEST_SUITE_END()
