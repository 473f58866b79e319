#include <thread>
#include <utility>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/store/files.hpp"
#include "libhtcgrid/store/partitions.hpp"
#include "tests/database/rig.hpp"

using namespace htcgrid;
using namespace std::literals;

namespace {

struct Floor : Rig {
    TestDispatcher test_dispatcher{*this};

    void expire_every_lease() {
        connection.run_script("update launcher set expires_at = now() - interval '1 second'");
        store::expire_leases(database);
    }

    /// Lets a dispatcher tick for so long.
    static void pass(TestDispatcher& ticking, Duration time) {
        for (const auto end = ticking.now + time; ticking.now < end; ticking.now += 2s) ticking.step();
    }

    /// Rows read by the dispatcher and by `status`, to run ten tasks of a new user.
    std::int64_t rows_read_for_ten_tasks(PlayedLauncher& launcher) {
        const auto rows_read = [&] {
            for (db::Connection* one : {&test_dispatcher.database.connection(), &connection}) {
                one->run_script("select pg_stat_force_next_flush()");
            }
            return number_from(
                "(select sum(idx_tup_read) from pg_stat_user_indexes) + (select sum(seq_tup_read) from "
                "pg_stat_user_tables)");
        };
        const std::int64_t before = rows_read();
        const JobId job = submit_array(10, "bob");
        for (launcher.report({}); launcher.held.back().job == job;) launcher.finish(launcher.held.back());
        BOOST_TEST(store::job_status(connection, "bob", job).counts.done == 10);
        BOOST_TEST(store::task_page(connection, "bob", job, {}).tasks.size() == 10U);
        return rows_read() - before;
    }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(dispatch, Floor)

BOOST_AUTO_TEST_CASE(tasks_go_first_in_first_out_within_a_priority) {
    const std::vector jobs{submit({}), submit({.priority = -1}), submit({}), submit({.priority = 1}),
                           submit({})};
    std::vector<JobId> order;
    for (const AttemptKey& attempt : PlayedLauncher{*this, test_dispatcher, {.cores = 1}}.work())
        order.push_back(attempt.job);
    BOOST_TEST((order == std::vector{jobs[3], jobs[0], jobs[2], jobs[4], jobs[1]}));
}

BOOST_AUTO_TEST_CASE(owners_alternate_however_many_jobs_one_has) {
    for (int i = 0; i < 30; ++i) submit({.priority = 9});
    const JobId bobs = submit_array(3, "bob");
    const auto order = PlayedLauncher{*this, test_dispatcher, {.cores = 1}}.work();
    for (const int position : {1, 3, 5}) BOOST_TEST((order.at(position).job == bobs));
}

BOOST_AUTO_TEST_CASE(a_prefetched_task_is_not_running_and_comes_back_on_hold) {
    const JobId job = submit_array(5);
    PlayedLauncher launcher{*this, test_dispatcher, {.cores = 1}};
    launcher.prefetch = 2;
    launcher.finish(launcher.held.front());
    launcher.start(launcher.held.front());
    BOOST_TEST(launcher.held.size() == 3U);
    BOOST_TEST(states(job) == "dRrrr");
    BOOST_TEST(act({job}, Action::hold) == 3);
    BOOST_TEST(status(job).stopping == 2);
    launcher.report({});
    for (const AttemptKey& attempt : std::exchange(launcher.to_stop, {})) launcher.give_back(attempt);
    BOOST_TEST(states(job) == "dRhhh");
    BOOST_TEST(task(job, 3).attempts == 0);
}

BOOST_AUTO_TEST_CASE(a_result_that_is_sent_twice_is_recorded_once) {
    const JobId job = submit({.retries = 1});
    PlayedLauncher launcher{*this, test_dispatcher, {.cores = 1}};
    launcher.finish({job, 1, 1}, 3);
    launcher.finish({job, 1, 1}, 0);
    BOOST_TEST(states(job) == "r");
    launcher.finish({job, 1, 2}, 4);
    BOOST_TEST(task(job, 1).history.size() == 2U);
    BOOST_TEST((task(job, 1).exit_code == 4));
}

BOOST_AUTO_TEST_CASE(pitfall_18_a_result_that_comes_just_after_reclaiming_is_refused) {
    const JobId job = submit({});
    PlayedLauncher late{*this, test_dispatcher, {.cores = 1}};
    late.start(late.held.front());
    lose_launchers();
    PlayedLauncher successor{*this, test_dispatcher, {.cores = 1}};
    late.finish({job, 1, 1}, 0);
    BOOST_TEST(late.is_cut_off());
    late.connect(test_dispatcher);
    BOOST_TEST((late.refusal && late.refusal->lease_expired()));
    late.hello.set_token("anew");
    late.connect(test_dispatcher);
    for (const int attempt : {1, 2}) late.finish({job, 1, attempt}, 0);
    BOOST_TEST(!has_ended(status(job).state));

    successor.finish({job, 1, 2}, 7);
    const TaskStatus result = task(job, 1);
    BOOST_TEST((result.exit_code == 7));
    BOOST_TEST((result.history.at(0).reason == Reason::launcher_lost));
}

BOOST_AUTO_TEST_CASE(pitfall_18_a_result_that_races_reclaiming_either_stands_or_is_refused) {
    for (int round = 0; round < 20; ++round) {
        const JobId job = submit({});
        PlayedLauncher launcher{*this, test_dispatcher, {.cores = 1}};
        {
            const std::jthread reclaimer{[&] { lose_launchers(); }};
            launcher.finish({job, 1, 1});
        }
        const TaskStatus result = task(job, 1);
        BOOST_TEST(result.history.size() == 1U);
        BOOST_TEST(result.state == (result.history.at(0).reason ? TaskState::ready : TaskState::done));
        act({job}, Action::cancel);
        lose_launchers();
    }
}

BOOST_AUTO_TEST_CASE(the_dispatcher_that_a_launcher_left_can_no_longer_act_for_it) {
    const JobId job = submit_array(2);
    PlayedLauncher launcher{*this, test_dispatcher, {.cores = 2}};
    PlayedLauncher echo = launcher;
    TestDispatcher other{*this};
    launcher.held.pop_back();  // This one never arrived.
    launcher.connect(other);
    BOOST_TEST(launcher.held.size() == 2U);
    echo.give_back({job, 1, 1});
    BOOST_TEST(echo.is_cut_off());
    launcher.work();
    BOOST_TEST(states(job) == "dd");
    BOOST_TEST(number_from("select count(*) from attempt") == 2);
}

BOOST_AUTO_TEST_CASE(a_parents_event_comes_before_its_childs) {
    const JobId job = submit({.array = {{1, 2}}, .edges = {{2, 1}}});
    PlayedLauncher{*this, test_dispatcher, {.cores = 1}}.work();
    std::string story;
    for (const api::Event& event : store::job_events(connection, "ann", job, 0, 100)) {
        if (event.tasks)
            story += std::to_string(event.tasks->first) + std::string{name_of(event.state)} + " ";
    }
    BOOST_TEST(story == "1waiting 2ready 2running 2done 1ready 1running 1done ");
}

BOOST_AUTO_TEST_CASE(after_an_outage_launchers_get_a_whole_lease_to_return) {
    const JobId job = submit({});
    PlayedLauncher launcher{*this, test_dispatcher, {.cores = 1}};
    launcher.start(launcher.held.front());
    connection.run_script("update launcher set expires_at = now() - interval '1 hour'");
    TestDispatcher restarted{*this};
    pass(restarted, test_dispatcher.settings.lease);
    BOOST_TEST(store::read_silent_launchers(connection).empty());
    restarted.step();
    BOOST_TEST(store::read_silent_launchers(connection).size() == 1U);
    BOOST_TEST(states(job) == "R");
}

BOOST_AUTO_TEST_CASE(a_silent_launchers_task_waits_for_the_offline_limit_on_the_dispatchers_own_clock) {
    const JobId job = submit({});
    PlayedLauncher launcher{*this, test_dispatcher, {.cores = 1}};
    launcher.start(launcher.held.front());
    expire_every_lease();
    TestDispatcher other{*this};
    pass(other, other.settings.lease + other.settings.offline_limit);
    BOOST_TEST(states(job) == "R");
    pass(other, other.settings.lease);
    BOOST_TEST(states(job) == "r");
}

BOOST_AUTO_TEST_CASE(a_silent_launcher_that_returns_has_lost_nothing) {
    const JobId job = submit({});
    PlayedLauncher launcher{*this, test_dispatcher, {.cores = 1}};
    launcher.start(launcher.held.front());
    expire_every_lease();
    const store::LauncherSession silent = store::read_silent_launchers(connection).at(0).session;
    launcher.connect(test_dispatcher);
    store::write_off_launcher(database, silent);
    launcher.work();
    BOOST_TEST(states(job) == "d");
    BOOST_TEST(task(job, 1).attempts == 1);
}

BOOST_AUTO_TEST_CASE(the_end_of_a_partition_frees_its_tasks_only_once_their_death_is_confirmed) {
    const JobId job = submit({});
    PlayedLauncher launcher{*this, test_dispatcher, {.cores = 1}};
    launcher.start(launcher.held.front());
    store::end_partition(database, partition, "its ticket was revoked");
    wire::Hello report = launcher.hello;
    report.set_token(launcher.hello.token().substr(0, 16));
    report.set_secret("guess");
    store::confirm_death(database, report);
    BOOST_TEST(states(job) == "R");
    report.set_secret("secret");
    store::confirm_death(database, report);
    BOOST_TEST(states(job) == "r");
    BOOST_TEST(task(job, 1).history.at(0).detail == "its ticket was revoked");
}

BOOST_AUTO_TEST_CASE(a_result_with_the_right_numbers_and_another_token_is_refused) {
    const JobId job = submit({});
    PlayedLauncher launcher{*this, test_dispatcher, {.cores = 1}};
    AttemptKey from_before_a_restore = launcher.held.front();
    ++from_before_a_restore.token;
    launcher.start(from_before_a_restore);
    launcher.finish(from_before_a_restore);
    BOOST_TEST(states(job) == "r");
}

BOOST_AUTO_TEST_CASE(a_launcher_of_the_previous_protocol_is_told_to_upgrade) {
    PlayedLauncher launcher{*this, test_dispatcher, {.cores = 1}};
    launcher.hello.set_protocol(1);
    launcher.connect(test_dispatcher);
    BOOST_TEST(launcher.refusal.value_or(wire::Refusal{}).message().ends_with("upgrade htcgrid-launcher"));
}

BOOST_AUTO_TEST_CASE(pitfall_19_a_step_of_the_databases_clock_expires_no_connected_launcher) {
    const JobId job = submit({});
    PlayedLauncher launcher{*this, test_dispatcher, {.cores = 1}};
    for (const auto end = test_dispatcher.now + 2 * test_dispatcher.settings.lease; test_dispatcher.now < end;
         test_dispatcher.now += 2s)
        launcher.start({job, 1, 1});
    for (int tick = 0; tick < 3; ++tick, test_dispatcher.now += 2s) {
        connection.run_script("update launcher set expires_at = expires_at - interval '10 minutes'");
        test_dispatcher.step();
    }
    BOOST_TEST(states(job) == "R");
}

BOOST_AUTO_TEST_CASE(a_hello_that_is_read_after_a_newer_one_takes_nothing_back) {
    PlayedLauncher launcher{*this, test_dispatcher, {.cores = 1}};
    PlayedLauncher delayed = launcher;
    const JobId job = submit({});
    launcher.connect(test_dispatcher);
    launcher.start({job, 1, 1});
    TestDispatcher stalled{*this};
    delayed.connect(stalled);
    launcher.finish({job, 1, 1});
    BOOST_TEST(states(job) == "d");
    BOOST_TEST(task(job, 1).attempts == 1);
}

BOOST_AUTO_TEST_CASE(a_task_that_keeps_losing_launchers_does_stop) {
    const JobId job = submit({.retries = 99});
    while (!has_ended(status(job).state)) {
        PlayedLauncher launcher{*this, test_dispatcher, {.cores = 1}};
        launcher.start(launcher.held.at(0));
        lose_launchers();
    }
    BOOST_TEST(task(job, 1).attempts == RetryBudgets{}.losses + 1);
    BOOST_TEST((task(job, 1).reason == Reason::launcher_lost));
}

BOOST_AUTO_TEST_CASE(a_launcher_needs_its_secret_and_gets_only_its_partitions_work_and_files) {
    store::put_file_piece(connection, "ann", {sha256("x"), 1, 0, "x"});
    const JobId anns = submit({.inputs = {{"x", sha256("x")}}});
    const JobId bobs = submit({}, "bob");
    partition = store::add_partition(connection, "test", {.owner = "bob"}, {}, "secret");
    PlayedLauncher launcher{*this, test_dispatcher, {.cores = 8}};
    BOOST_TEST((launcher.held.size() == 1U && launcher.held.front().job == bobs));
    wire::PieceRequest request;
    request.set_job(number(anns));
    request.set_digest(sha256("x"));
    BOOST_TEST(store::input_piece(connection, LauncherId{1}, request).denied());
    launcher.hello.set_secret("guess");
    launcher.connect(test_dispatcher);
    BOOST_TEST((launcher.refusal && !launcher.refusal->lease_expired()));
}

BOOST_AUTO_TEST_CASE(nonsense_from_one_launcher_does_not_fail_the_commit) {
    const JobId job = submit({});
    PlayedLauncher launcher{*this, test_dispatcher, {.cores = 1}};
    wire::Report report;
    wire::Result& result = *report.add_results();
    set_id(*result.mutable_attempt(), launcher.held.front());
    result.set_ending(wire::COULD_NOT_START);
    result.set_detail("\0\xff'\"\\"s);
    result.set_age_us(std::numeric_limits<std::int64_t>::min());
    result.set_run_us(std::numeric_limits<std::int64_t>::max());
    *report.add_results() = result;
    set_id(*report.add_returned(), {JobId{999}, -1, -1});
    launcher.report(report);
    BOOST_TEST(!launcher.is_cut_off());
    BOOST_TEST(task(job, 1).history.at(0).detail == "\\x00\\xff'\"\\");
}

BOOST_AUTO_TEST_CASE(dispatchers_that_share_a_database_give_out_each_task_once) {
    const std::vector jobs{submit_array(150), submit({.array = {{1, 150}}, .max_running = 3}),
                           submit_array(150)};
    std::array<std::vector<AttemptKey>, 3> finished;
    {
        std::vector<std::jthread> threads;
        threads.reserve(finished.size());
        for (auto& share : finished) {
            threads.emplace_back([&] {
                TestDispatcher own{*this};
                share = PlayedLauncher{*this, own, {.cores = 4}}.work();
            });
        }
    }
    BOOST_TEST(finished[0].size() + finished[1].size() + finished[2].size() == 450U);
    for (const JobId job : jobs) BOOST_TEST(status(job).counts.done == 150);
    BOOST_TEST(number_from("select count(*) from attempt") == 450);
}

BOOST_AUTO_TEST_CASE(pitfall_24_the_work_of_a_claim_grows_with_neither_backlog_nor_history) {
    const JobDescription gpu_job{.array = {{1, 5000}}, .resources = {.gpus = 1}, .priority = 9};
    const auto add_gpu_jobs = [&](int count) {
        for (; count > 0; --count) submit(gpu_job);
    };
    add_gpu_jobs(30);
    PlayedLauncher launcher{*this, test_dispatcher, {.cores = 3, .named = Amounts{"gpus=1"}}};
    const std::int64_t at_first = rows_read_for_ten_tasks(launcher);

    add_gpu_jobs(500);
    connection.run_script(R"(
        insert into task_span select 0, i, i, 1, 'done', null, 1, 0, 0, 0 from generate_series(1, 1000000) i;
        insert into attempt (job_id, task_index, number, launcher_id, ended_at)
        select 0, i, 1, 1, now() from generate_series(1, 1000000) i)");
    const std::int64_t later = rows_read_for_ten_tasks(launcher);
    BOOST_TEST(at_first > 0);
    BOOST_TEST(later < at_first * 3 / 2);
}

BOOST_AUTO_TEST_SUITE_END()
