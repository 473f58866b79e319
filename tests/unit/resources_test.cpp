#include "libhtcgrid/model/fit.hpp"
#include "libhtcgrid/model/site.hpp"
#include "tests/support.hpp"

using namespace htcgrid;

namespace {

ResourceSet devices(const char* amount) {
    return {.cores = 1, .named = Amounts{std::string{"gpus="} + amount}};
}

}  // namespace

BOOST_AUTO_TEST_SUITE(resources)

BOOST_AUTO_TEST_CASE(every_amount_survives_its_text_and_its_number) {
    for (const Amount start : {Amount{1}, 999'999'998 * whole_amount}) {
        for (Amount amount = start; amount < start + 2 * whole_amount; ++amount) {
            Amounts amounts;
            amounts.set("a", amount);
            BOOST_REQUIRE(Amounts{std::string{amounts}}["a"] == amount);
        }
    }
    BOOST_TEST(std::string{Amounts{" Solver = 2.50 ,fpga=1,none=0"}} == "fpga=1,solver=2.5");
}

BOOST_AUTO_TEST_CASE(bad_names_and_amounts_are_refused) {
    CHECK_REFUSES(Amounts{"solver"}, "NAME=AMOUNT");
    CHECK_REFUSES(Amounts{"solver=nan"}, "is not a number");
    CHECK_REFUSES(Amounts{"solver=-1"}, "from 0.001");
    CHECK_REFUSES(Amounts{"solver=0.0001"}, "from 0.001");
    CHECK_REFUSES(Amounts{"a b=1"}, "cannot be the name");
    CHECK_REFUSES(Amounts{"time=1"}, "of its own");
    CHECK_REFUSES(check_amounts({.gpus = 1.5}), "a fraction of one GPU");
    CHECK_REFUSES(check_amounts({.cpus = 6, .ranks = 4}), "multiple of ranks");
}

BOOST_AUTO_TEST_CASE(a_fraction_comes_from_one_device_and_from_the_fullest) {
    const ResourceSet node{.cores = 8, .named = Amounts{"gpus=2"}};
    DeviceUse use;
    BOOST_TEST((use.take(devices("0.6"), node) == std::vector{0}));
    BOOST_TEST((use.take(devices("0.25"), node) == std::vector{0}));
    BOOST_TEST((use.find(devices("1"), node) == std::vector{1}));
    BOOST_TEST((use.take(devices("0.6"), node) == std::vector{1}));
    BOOST_TEST(shortage(devices("0.5"), node, devices("1.45"), use).value_or(Shortage{}).name == "gpus");
    BOOST_TEST(!shortage(devices("0.4"), node, devices("1.45"), use));
    BOOST_TEST(tasks_that_fit(devices("0.6"), node) == 2);
    BOOST_TEST(tasks_that_fit(devices("0.3333"), node) == 6);
}

BOOST_AUTO_TEST_CASE(a_pool_is_needed_from_nodes_only_if_some_offer_its_name) {
    Demand demand{.resources = {.named = {{"both", 1}, {"fpga", 1}, {"solver", 2}}}};
    const std::vector<Pool> pools{{"both", 1}, {"solver", 2}, {"unused", 5}};
    separate_pools(demand, pools, Amounts{"both=4"});
    BOOST_TEST(std::string{demand.pools} == "both=1,solver=2");
    BOOST_TEST(std::string{amounts_of(demand.resources)} == "both=1,fpga=1");
    demand.resources.named["solver"] = 3;
    CHECK_REFUSES(separate_pools(demand, pools, {}), "it needs 3 of 'solver', and that pool holds 2");
}

BOOST_AUTO_TEST_CASE(ranks_stay_whole_when_a_request_is_spread_over_nodes) {
    const SiteInfo site{.name = "a", .node = {.cores = 10}, .definition = SiteDefinition{.name = "a"}};
    const JobDescription job{.resources = {.cpus = 24, .ranks = 6}, .own_allocation = true};
    const Resources needs = demand_of("ann", job, {&site, 1}).resources;
    BOOST_TEST((std::tuple{needs.nodes, needs.cpus, needs.ranks} == std::tuple{3, 8, 2}));
}

BOOST_AUTO_TEST_SUITE_END()
