#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/db/migrate.hpp"
#include "libhtcgrid/store/installation.hpp"
#include "libhtcgrid/store/sites.hpp"
#include "libhtcgrid/store/submit.hpp"
#include "tests/database/rig.hpp"

using namespace htcgrid;

namespace {

constexpr Duration hour_of_waiting = std::chrono::hours{1};

/// A workflow of two nodes, each in a task group of its own, that may be the child job of a node.
JobId add_workflow(Rig& rig, std::optional<Target> node = {}) {
    const JobDescription job{.tasks = {{.skip = true}, {.resources = {.cpus = 2}, .skip = true}}};
    const store::Admitted admitted = store::admit_job(rig.connection, "ann", job);
    std::optional<JobId> id;
    rig.database.change(
        [&](store::Ledger& ledger) { id = store::add_job(ledger, job, admitted, {}, {.parent = node}); });
    return id.value_or(JobId{});
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(restores, Rig)

BOOST_AUTO_TEST_CASE(a_copy_skips_job_numbers_and_its_original_does_not) {
    BOOST_TEST(number(submit_array(1)) == 1);
    const std::string original = conninfo.substr(conninfo.rfind('=') + 1);
    const std::string server = conninfo.substr(0, conninfo.rfind(' '));
    CHECK_REFUSES(connection.run_script("select pg_terminate_backend(pg_backend_pid())"), "does not answer");
    db::Connection{server}.run_script(fmt::format("create database {0}_copy template {0}", original).c_str());
    store::Database copy{conninfo + "_copy", [](const db::Hint&) {}};
    const JobId first = store::submit(copy, "ann", {.command = {"true"}}, {}).id;
    BOOST_TEST(number(first) > 1'000'000);
    BOOST_TEST(number(store::submit(copy, "ann", {.command = {"true"}}, {}).id) == number(first) + 1);
    BOOST_TEST(number(submit_array(1)) == 2);
}

BOOST_AUTO_TEST_CASE(an_account_that_only_owns_its_database_can_notice_a_restore) {
    const std::string name = "owner_" + random_token();
    connection.run_script(("create role " + name + " login").c_str());
    connection.run_script(fmt::format("create database {0} owner {0}", name).c_str());
    db::Connection own{fmt::format("{0} dbname={1} user={1}", conninfo, name)};
    db::migrate(own);
    for (const char* const stamp : {"here", "there"})
        store::check_installation(own, store::ServiceFacts{.data_stamp = stamp});
    BOOST_TEST(own.run({"last", "select last_value from job_id_seq"}).front().next<std::int64_t>() >
               1'000'000);
}

BOOST_AUTO_TEST_CASE(old_jobs_and_their_child_jobs_wait_after_a_restore_and_new_jobs_do_not) {
    store::check_installation(connection, store::ServiceFacts{hour_of_waiting, "here"});
    // These are more than a dispatcher looks at in one round.
    for (int i = 0; i < 20; ++i) {
        submit_array(1);
        add_workflow(*this);
    }
    const JobId parent = add_workflow(*this);
    store::check_installation(connection, store::ServiceFacts{Duration{}, "there"});
    const JobId child = add_workflow(*this, Target{parent, 1});
    BOOST_TEST(store::read_needs(connection).empty());
    BOOST_TEST((store::restore_wait_of(connection, child) > hour_of_waiting / 2));

    const JobId array = submit_array(3);
    const JobId workflow = add_workflow(*this);
    BOOST_TEST(!store::restore_wait_of(connection, array));
    TestDispatcher test_dispatcher{*this};
    PlayedLauncher launcher{*this, test_dispatcher, {.cores = 2}};
    BOOST_TEST(launcher.work().size() == 5);
    BOOST_TEST(states(array) + states(workflow) + states(child) == "dddddrr");

    connection.run_script("update installation set waits_until = now()");
    test_dispatcher.step();
    BOOST_TEST(launcher.work().size() == 20 * 3 + 4);
}

BOOST_AUTO_TEST_CASE(a_task_that_ran_on_through_a_restore_runs_again_once_the_wait_is_over) {
    store::check_installation(connection, store::ServiceFacts{hour_of_waiting, "here"});
    const JobId job = submit_array(2);
    TestDispatcher test_dispatcher{*this};
    PlayedLauncher launcher{*this, test_dispatcher, {.cores = 1}};
    launcher.start(launcher.held.front());
    store::check_installation(connection, store::ServiceFacts{hour_of_waiting, "there"});
    launcher.connect(test_dispatcher);
    BOOST_TEST(launcher.work().empty());
    BOOST_TEST(states(job) == "rr");

    connection.run_script("update installation set waits_until = now()");
    test_dispatcher.step();
    launcher.work();
    BOOST_TEST(states(job) == "dd");
    BOOST_TEST(task(job, 1).history.size() == 2U);
}

BOOST_AUTO_TEST_SUITE_END()
