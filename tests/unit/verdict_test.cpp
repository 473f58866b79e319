// The verdicts that tests/e2e/test_doctor.py cannot bring about with what is installed.
#include "libhtcgrid/doctor/judgements.hpp"
#include "tests/support.hpp"

BOOST_AUTO_TEST_CASE(an_old_postgres_is_the_only_fault_that_is_named) {
    const auto findings = htcgrid::doctor::judge_database({.major = 14, .own_schema = 6}, "init");
    BOOST_TEST_REQUIRE(findings.size() == 1U);
    BOOST_TEST(findings.front().remedy == "upgrade it to 15 or later");
}

BOOST_AUTO_TEST_CASE(tables_of_an_earlier_release_want_only_a_restart) {
    using namespace htcgrid::doctor;
    const Finding tables =
        judge_database({.major = 15, .max_connections = 100, .schema = 5, .own_schema = 6}, "init").back();
    BOOST_TEST((tables.verdict == Verdict::warning));
    BOOST_TEST(tables.remedy.starts_with("restart"));
}

BOOST_AUTO_TEST_CASE(a_gateway_of_another_release_is_a_warning) {
    using namespace htcgrid::doctor;
    BOOST_TEST(judge_gateway({.version = "2.0"}, "2.0").empty());
    BOOST_TEST((judge_gateway({.version = "1.0"}, "2.0").at(0).verdict == Verdict::warning));
}
