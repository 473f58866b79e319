#include <thread>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/db/migrate.hpp"
#include "libhtcgrid/store/files.hpp"
#include "libhtcgrid/store/leader_election.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "libhtcgrid/store/output.hpp"
#include "libhtcgrid/store/partitions.hpp"
#include "libhtcgrid/store/sites.hpp"
#include "libhtcgrid/store/submit.hpp"
#include "libhtcgrid/store/why_and_info.hpp"
#include "schemas/migrations.hpp"
#include "tests/database/rig.hpp"

using namespace htcgrid;

BOOST_FIXTURE_TEST_SUITE(task_table, Rig)

BOOST_AUTO_TEST_CASE(migrating_twice_changes_nothing_and_a_newer_database_is_refused) {
    const JobId job = submit_array(3);
    db::migrate(connection);
    BOOST_TEST(states(job) == "rrr");
    connection.run_script("insert into schema_version values (999)");
    CHECK_REFUSES(db::migrate(connection), "schema version 999");
}

BOOST_AUTO_TEST_CASE(tasks_that_run_during_an_upgrade_keep_the_needs_of_their_lanes) {
    connection.run_script("drop schema public cascade; create schema public");
    for (const char* const migration : std::span{sql::migrations}.first(5)) connection.run_script(migration);
    connection.run_script(R"(
        create table schema_version as select 5 as version, now() as applied_at;
        insert into site values ('local', 'local', 8, 0, 0, null);
        insert into partition (site, state, secret_digest, owner) values ('local', 'running', '', 'ann');
        insert into launcher values (default, 1, '', 1, 'host', 1, 8, 0, 0, now(), now());
        insert into queue values (default, 'ann', '', '', 'vn', 1, 0, 0, 0), (default, 'ann', '', '', 'vn', 4, 0, 0, 0);
        insert into job (owner, name, fingerprint, queue_id, priority, retries, max_losses, has_details, has_edges,
                         has_children, running, claimed)
        select 'ann', '', '', 1, 0, 0, 3, false, false, false, 1, 1 from generate_series(1, 2);
        insert into lane (job_id, first_index, last_index, queue_id, priority) values (2, 1, 1, 2, 0);
        insert into claim select job, 1, 1, 1, 0, 0, 0, null, now() from generate_series(1, 2) as job)");
    db::Connection upgraded{conninfo};
    db::migrate(upgraded);
    BOOST_TEST(store::live_partitions(upgraded).at(0).used.cores == 5);
}

BOOST_AUTO_TEST_CASE(a_statement_that_is_not_waited_for_still_fails_its_transaction) {
    constexpr sql::Query add{"add_number", "insert into number values (1 / $1::integer)"};
    connection.run_script("create table number (value integer)");
    const auto add_two = [&](int second) {
        connection.transact([&] {
            for (const int divisor : {1, second}) connection.send(add, divisor);
        });
    };
    CHECK_REFUSES(add_two(0), "division by zero");
    add_two(1);
    BOOST_TEST(number_from("select count(*) from number") == 2);
}

BOOST_AUTO_TEST_CASE(a_commit_is_durable_whatever_the_servers_default) {
    db::Connection careless{conninfo + " options='-c synchronous_commit=off'"};
    BOOST_TEST(
        careless.run({"show", "select current_setting('synchronous_commit')"}).front().next<std::string>() ==
        "on");
}

BOOST_AUTO_TEST_CASE(a_database_from_before_batch_sites_keeps_its_jobs_and_gains_their_usage) {
    connection.run_script("drop schema public cascade; create schema public");
    for (const char* const migration : std::span{sql::migrations}.first(2)) connection.run_script(migration);
    connection.run_script(R"(
        create table schema_version as values (2); alter table schema_version rename column1 to version;
        insert into site values ('local', 'local', 4, 0, 0, null);
        insert into partition (site, state, secret_digest, owner) values ('local', 'running', '', 'ann');
        insert into launcher values (default, 1, '', 1, 'host', 1, 4, 0, 0, now(), now());
        insert into queue values (default, 'ann', 'p', '', 'vn', 2, 0, 0, 0);
        insert into job (owner, name, fingerprint, queue_id, priority, retries, max_losses, has_details, has_edges,
                         has_children, done) values ('ann', 'old', '', 1, 0, 0, 3, false, false, false, 1);
        insert into task_span values (1, 1, 1, 1, 'done', null, 1, 0, 0, 0);
        insert into attempt values (1, 1, 1, 1, now() - interval '90 minutes', now()))");
    db::Connection upgraded{conninfo};
    db::migrate(upgraded);
    BOOST_TEST(store::task_page(upgraded, "ann", JobId{1}, {}).tasks.at(0).history.at(0).host == "host");
    BOOST_TEST(store::live_partitions(upgraded).at(0).finished_tasks == 1);
    const Usage usage = store::read_usage(upgraded, {}).at(0);
    BOOST_TEST(usage.project == "p");
    BOOST_TEST(usage.used_core_hours == 3, boost::test_tools::tolerance(1e-9));
}

BOOST_AUTO_TEST_CASE(a_leader_that_has_been_replaced_cannot_confirm_a_plan_or_repeat_a_submission) {
    store::LeaderElection first{connection, "controller", "first", std::chrono::hours{1}};
    store::LeaderElection second{connection, "controller", "second", std::chrono::hours{1}};
    BOOST_TEST((first.leads() && !second.leads() && first.confirm()));
    store::order_partition(connection,
                           {.site = "test", .nodes = 1, .cores = 1, .time = std::chrono::hours{1}});
    connection.run_script("update leader set expires_at = now() - interval '1 second'");
    BOOST_TEST((second.leads() && first.leads()));  // The first has yet to notice.
    BOOST_TEST((!first.confirm() && !first.leads() && second.confirm()));
    const PartitionId ordered = store::live_partitions(connection).back().id;
    BOOST_TEST(store::begin_submission(connection, ordered, "one", "/"));
    BOOST_TEST(!store::begin_submission(connection, ordered, "two", "/"));
}

BOOST_AUTO_TEST_CASE(partitions_that_join_and_die_young_lengthen_the_pause_and_one_that_lasts_ends_it) {
    const auto run_for = [&](const char* time) {
        store::order_partition(connection,
                               {.site = "test", .nodes = 1, .cores = 1, .time = std::chrono::hours{1}});
        const PartitionId id = store::live_partitions(connection).back().id;
        const std::string script = fmt::format(
            "update submit_backoff set at = at - interval '1 hour'; "
            "update partition set started_at = now() - interval '{1}' where id = {0}; "
            "insert into launcher values (default, {0}, '', 1, 'host', 1, 1, 0, now() - interval '{1}', "
            "now())",
            number(id), time);
        connection.run_script(script.c_str());
        return id;
    };
    for (int failures = 1; failures <= 3; ++failures) {
        store::end_partition(database, run_for("30 seconds"), "it died", store::Fault::yes);
        BOOST_TEST(store::read_site_snapshot(connection).backoffs.at(0).failures_in_a_row == failures);
    }
    run_for("2 minutes");
    BOOST_TEST(store::read_site_snapshot(connection).backoffs.empty());
}

BOOST_AUTO_TEST_CASE(racing_submissions_with_one_key_are_one_job) {
    std::array<api::Submitted, 8> replies;
    {
        std::vector<std::jthread> clients;
        clients.reserve(replies.size());
        for (api::Submitted& reply : replies) {
            clients.emplace_back([&] {
                store::Database own{conninfo, [](const db::Hint&) {}};
                reply = store::submit(own, "ann", {.command = {"true"}, .key = "k"}, {});
            });
        }
    }
    BOOST_TEST(std::ranges::count(replies, true, &api::Submitted::created) == 1);
    BOOST_TEST(std::ranges::count(replies, replies[0].id, &api::Submitted::id) == 8);
    BOOST_TEST((submit({.key = "k"}, "bob") != replies[0].id));
    CHECK_REFUSES(submit({.command = {"false"}, .key = "k"}), "runs something else");
}

BOOST_AUTO_TEST_CASE(a_submission_that_fails_late_leaves_nothing) {
    CHECK_REFUSES(submit({.lines = {"a", "b"}, .after = {{JobId{999}}}}), "no job 999");
    CHECK_REFUSES(submit({.inputs = {{"a", sha256("absent")}}}), "upload it first");
    BOOST_TEST(number_from("(select count(*) from job) + (select count(*) from task_detail)") == 0);
}

BOOST_AUTO_TEST_CASE(another_users_job_is_no_job) {
    const JobId job = submit_array(1, "bob");
    const std::string words = "there is no job " + std::to_string(number(job));
    CHECK_REFUSES(status(job), words);
    CHECK_REFUSES(task(job, 1), words);
    CHECK_REFUSES(act({job}, Action::cancel), words);
    CHECK_REFUSES(store::purge(database, "ann", {job}, {}), words);
    CHECK_REFUSES(store::output_page(connection, "ann", job, {}), words);
    CHECK_REFUSES(store::list_output_files(connection, "ann", {job}, {}), words);
    CHECK_REFUSES(store::why(connection, "ann", {job}), words);
    CHECK_REFUSES(submit({.after = {{job}}}), words);
    BOOST_TEST(store::list_jobs(connection, "ann", {}).empty());
}

BOOST_AUTO_TEST_CASE(a_file_is_checked_against_its_digest_and_is_its_owners_alone) {
    const std::string digest = sha256("data");
    CHECK_REFUSES(store::put_file_piece(connection, "bob", {digest, 4, 0, "DATA"}), "does not match");
    BOOST_TEST(store::put_file_piece(connection, "bob", {digest, 4, 0, "data"}));
    BOOST_TEST(!store::offer_file(connection, "ann", digest));
    CHECK_REFUSES(submit({.inputs = {{"a", digest}}}), "upload it first");
}

BOOST_AUTO_TEST_CASE(one_task_of_a_strided_array_can_be_acted_on) {
    const JobId job = submit({.array = {{10, 50, 10}, {highest_index, highest_index}}});
    BOOST_TEST(act({job, 30}, Action::hold) == 1);
    BOOST_TEST(act({job, highest_index}, Action::cancel) == 1);
    BOOST_TEST(states(job) == "rrhrrc");
    CHECK_REFUSES(act({job, 35}, Action::hold), "there is no task");
    BOOST_TEST(act({job}, Action::hold) == 4);
    BOOST_TEST(act({job}, Action::release) == 5);
    BOOST_TEST(states(job) == "rrrrrc");
}

BOOST_AUTO_TEST_CASE(a_job_in_many_pieces_is_acted_on_whole) {
    JobDescription job;
    for (TaskIndex index = 0; index < 50'000; index += 2) job.array.push_back(only(index));
    const JobId id = submit(job);
    BOOST_TEST(act({id}, Action::cancel) == 25'000);
    BOOST_TEST(status(id).state == TaskState::cancelled);
}

BOOST_AUTO_TEST_CASE(a_failure_blocks_only_its_descendants_and_retry_goes_on_from_there) {
    // 1 -> 2 -> 4 -> 5, 1 -> 3 -> 4, and 6 apart.
    const JobId job = submit({.array = {{1, 6}}, .edges = {{1, 2}, {1, 3}, {2, 4}, {3, 4}, {4, 5}}});
    const JobId after_task = submit({.after = {{job, 6}}});
    const JobId after_job = submit({.array = {{1, 2}}, .after = {{job}}});
    BOOST_TEST(states(job) == "rwwwwr");
    TestDispatcher test_dispatcher{*this};
    PlayedLauncher launcher{*this, test_dispatcher, {.cores = 2}};
    launcher.work([&](const AttemptKey& attempt) {
        return attempt.job == job && (attempt.index == 2 || attempt.index == 3);
    });
    BOOST_TEST(states(job) + states(after_task) + states(after_job) ==
               "dffccd"
               "d"
               "cc");

    act({job, 2}, Action::retry);
    launcher.work();
    BOOST_TEST(states(job) + states(after_job) ==
               "ddfccd"
               "cc");
    act({job}, Action::retry);
    BOOST_TEST(states(job) + states(after_job) ==
               "ddrwwd"
               "ww");
    BOOST_TEST(launcher.work().size() == 5U);
    BOOST_TEST(states(job) + states(after_job) ==
               "dddddd"
               "dd");
}

BOOST_AUTO_TEST_CASE(a_failure_and_its_retry_reach_the_end_of_a_long_chain_in_a_few_statements) {
    connection.run_script("vacuum analyze");  // So that every plan is made for empty tables.
    JobDescription chain{.array = {{1, 5000}}};
    for (TaskIndex index = 1; index < 5000; ++index) chain.edges.push_back({index, index + 1});
    const JobId job = submit(chain);
    TestDispatcher test_dispatcher{*this};
    PlayedLauncher{*this, test_dispatcher, {.cores = 1}}.work([](const AttemptKey&) { return 1; });
    BOOST_TEST(status(job).counts.cancelled == 2000);
    for (bool has_more = true; has_more;)
        database.change([&](store::Ledger& ledger) { has_more = ledger.spread_some_failures(); });
    BOOST_TEST(status(job).counts.cancelled == 4999);
    act({job}, Action::retry);
    BOOST_TEST(status(job).counts.waiting == 4999);
    BOOST_TEST(number_from("select sum(generic_plans + custom_plans) from pg_prepared_statements") < 100);
}

BOOST_AUTO_TEST_CASE(a_retry_overtakes_a_failure_that_is_still_spreading) {
    JobDescription chain{.array = {{1, 2500}}};
    for (TaskIndex index = 1; index < 2500; ++index) chain.edges.push_back({index, index + 1});
    const JobId job = submit(chain);
    TestDispatcher test_dispatcher{*this};
    PlayedLauncher{*this, test_dispatcher, {.cores = 1}}.work([](const AttemptKey&) { return 1; });
    act({job}, Action::retry);
    database.change([&](store::Ledger& ledger) { BOOST_TEST(ledger.spread_some_failures()); });
    BOOST_TEST(status(job).counts.waiting == 2499);
    BOOST_TEST(number_from("select count(*) from unrevised_task") == 0);
}

BOOST_AUTO_TEST_CASE(a_held_child_stays_held_when_its_parent_ends) {
    const JobId parent = submit({});
    const JobId child = submit({.hold = true, .after = {{parent}}});
    act({parent}, Action::cancel);
    BOOST_TEST(states(child) == "h");
    store::purge(database, "ann", {parent}, {});
    act({child}, Action::release);
    BOOST_TEST((task(child, 1).reason == Reason::dependency));
}

BOOST_AUTO_TEST_CASE(purging_leaves_no_row_behind) {
    store::put_file_piece(connection, "ann", {sha256("x"), 1, 0, "x"});
    const JobId job = submit({.lines = {"a", "b"}, .edges = {{1, 2}}, .inputs = {{"x", sha256("x")}}});
    CHECK_REFUSES(store::purge(database, "ann", {job}, {}), "still ready");
    TestDispatcher test_dispatcher{*this};
    PlayedLauncher{*this, test_dispatcher, {.cores = 1}}.work();
    BOOST_TEST(store::purge(database, "ann", {job}, {}).tasks == 2);
    for (const std::string table : {"job", "job_spec", "task_span", "task_detail", "attempt", "event",
                                    "dependency", "job_file", "file", "file_piece"}) {
        BOOST_TEST(number_from("select count(*) from " + table) == 0, table);
    }
}

BOOST_AUTO_TEST_SUITE_END()
