#include <fmt/core.h>

#include "libhtcgrid/store/events.hpp"
#include "libhtcgrid/store/output.hpp"
#include "tests/database/rig.hpp"

using namespace htcgrid;
using namespace std::chrono_literals;

namespace {

struct Archive : Rig {
    Archive() { age("schema_version set applied_at"); }

    JobId finished(JobDescription job = {}) {
        const JobId id = submit(std::move(job));
        launcher.work();
        return id;
    }

    /// It has the rows of a job that has run, each task its own way.
    JobId large() {
        const JobId id = submit_array(12'000);
        act({id}, Action::cancel);
        const std::string script = fmt::format(R"(
            insert into attempt select {0}, i, 1, 1, now(), now() from generate_series(1, 12000) as i;
            insert into output_chunk select {0}, i / 2, 1, 1, i, '' from generate_series(2, 24000) as i;
            insert into event (job_id, state) select {0}, 'ready' from generate_series(1, 30000))",
                                               number(id));
        connection.run_script(script.c_str());
        return id;
    }

    void age(const std::string& what) {
        connection.run_script(("update " + what + " = now() - interval '2 days'").c_str());
    }
    void age(JobId job) {
        connection.run_script(
            fmt::format("update job set ended_at = now() - interval '2 days' where id = {}", number(job))
                .c_str());
    }

    Duration expire(std::optional<Duration> keep = 24h) {
        Duration pause{};
        while (pause == Duration{}) pause = store::expire_jobs(database, {keep});
        return pause;
    }

    std::int64_t rows() {
        std::int64_t count = 0;
        for (const char* table : {"job", "job_spec", "task_span", "task_detail", "attempt", "output_chunk",
                                  "event", "dependency", "purged_job"})
            count += number_from(fmt::format("select count(*) from {}", table));
        return count;
    }

    TestDispatcher test_dispatcher{*this};
    PlayedLauncher launcher{*this, test_dispatcher, {.cores = 2}};
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(expiry, Archive)

BOOST_AUTO_TEST_CASE(a_job_goes_when_its_time_is_up_and_nothing_else_does) {
    const JobId recent = finished();
    const JobId held = submit({.hold = true});
    age("job set submitted_at");
    const std::int64_t others = rows();
    const JobId old = finished({.lines = {"a", "b"}, .edges = {{1, 2}}});
    age(old);
    BOOST_TEST((expire(std::nullopt) == Duration::max() && rows() > others));
    const Duration pause = expire();
    BOOST_TEST((pause > 23h && pause <= 24h));
    BOOST_TEST(rows() == others);
    CHECK_REFUSES(status(old), "expired");
    BOOST_TEST(states(recent) + states(held) == "dh");
}

BOOST_AUTO_TEST_CASE(jobs_from_before_the_upgrade_get_their_whole_time_from_then) {
    const JobId job = finished();
    age(job);
    connection.run_script(
        "update schema_version set applied_at = now() - interval '1 hour' where version = 6");
    const Duration pause = expire();
    BOOST_TEST((pause > 22h && pause <= 23h));
    BOOST_TEST(states(job) == "d");
}

BOOST_AUTO_TEST_CASE(a_child_outlives_its_parent) {
    const JobId parent = finished();
    const JobId child = submit({.hold = true, .after = {{parent}}});
    age(parent);
    expire();
    act({child}, Action::release);
    BOOST_TEST(states(child) == "r");
}

BOOST_AUTO_TEST_CASE(a_large_job_vanishes_at_once_and_its_rows_follow_even_after_a_restart) {
    const JobId job = large();
    age(job);
    BOOST_TEST(store::expire_jobs(database, {24h}).count() == 0);
    CHECK_REFUSES(status(job), "there is no job");
    BOOST_TEST(rows() > 60'000);
    store::EventCursor cursor = store::cursor_at(connection, Timestamp{});
    BOOST_TEST(store::next_events(connection, cursor).empty());
    const std::int64_t before = number_from("pg_current_xact_id()::text");
    expire(std::nullopt);
    BOOST_TEST(rows() == 0);
    BOOST_TEST(number_from("pg_current_xact_id()::text") - before > 6);
}

BOOST_AUTO_TEST_CASE(spared_jobs_neither_keep_expiry_busy_nor_hold_up_the_others) {
    constexpr int spared = 600;  // More than expiry looks at in one transaction.
    for (int i = 0; i < spared; ++i) act({submit({.hold = true})}, Action::cancel);
    connection.run_script("insert into output_file select id, 1, 3, 1, 'r.txt', 0, false, true from job");
    const JobId plain = finished();
    age("job set ended_at");
    age(plain);
    BOOST_TEST((expire() > 23h));
    BOOST_TEST(number_from("select count(*) from job") == spared);
    CHECK_REFUSES(status(plain), "expired");

    const JobId fetched{number_from("select min(id) from job")};
    store::mark_delivered(connection, "ann", fetched, {{.index = 1, .attempt = 1, .output_number = 3}});
    expire();
    BOOST_TEST(states(fetched) == "c");
    expire(1us);
    BOOST_TEST(number_from("select count(*) from job") == spared - 1);
}

BOOST_AUTO_TEST_CASE(purging_a_large_job_leaves_nothing) {
    BOOST_TEST(store::purge(database, "ann", {large()}, {}).tasks == 12'000);
    BOOST_TEST(rows() == 0);
}

BOOST_AUTO_TEST_SUITE_END()
