// The judgements that tell a silent database from a slow one, and a user's removal from a directory's outage.
#include "libhtcgrid/auth/membership.hpp"
#include "libhtcgrid/db/backend.hpp"
#include "tests/support.hpp"

BOOST_AUTO_TEST_SUITE(outages)

BOOST_AUTO_TEST_CASE(a_connection_is_given_up_only_when_postgresql_is_not_working_for_it) {
    using enum htcgrid::db::BackendState;
    using htcgrid::db::SilenceMonitor;
    SilenceMonitor monitor;
    for (int probe = 0; probe < 100; ++probe) {
        for (const auto state : {working, waiting_on_client, unknown}) BOOST_TEST(!monitor.evaluate(state));
    }
    BOOST_TEST(!monitor.evaluate(waiting_on_client));
    BOOST_TEST(monitor.evaluate(waiting_on_client).has_value());
    BOOST_TEST(SilenceMonitor{}.evaluate(gone).has_value());
    BOOST_TEST(SilenceMonitor{}.evaluate(server_silent).has_value());
}

BOOST_AUTO_TEST_CASE(a_directory_that_does_not_answer_makes_nobody_an_outsider) {
    using enum htcgrid::auth::Membership;
    using htcgrid::auth::decide_membership;
    BOOST_TEST((decide_membership({.was_listed = true}) == unknown));
    BOOST_TEST((decide_membership({.has_group = true}) == unknown));
    BOOST_TEST((decide_membership({.has_group = true, .has_account = true}) == unknown));
    BOOST_TEST((decide_membership({.has_group = true, .is_listed = true}) == member));
    BOOST_TEST((decide_membership({.has_group = true, .has_account = true, .is_in_group = true}) == member));
    BOOST_TEST((decide_membership({.has_group = true, .was_listed = true}) == non_member));
    BOOST_TEST((decide_membership({.has_group = true, .has_account = true, .has_primary_group = true}) ==
                non_member));
}

BOOST_AUTO_TEST_SUITE_END()
