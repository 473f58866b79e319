// The layout of a batch script's ranks, and Slurm's ids.

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/model/private_directory.hpp"
#include "tests/support.hpp"
#include "workflow/batch/layout.hpp"
#include "workflow/batch/slurm_names.hpp"

using namespace htcgrid;
using namespace htcgrid::workflow;

BOOST_AUTO_TEST_SUITE(batch_scripts)

BOOST_AUTO_TEST_CASE(ranks_take_the_fewest_nodes_that_hold_them_and_are_dealt_evenly) {
    const RankLayout layout = lay_out({.ranks = 5, .cpus_per_rank = 2}, {.cores = 8});
    BOOST_TEST(layout.nodes == 2);
    BOOST_TEST(layout.ranks == 5);
    BOOST_TEST(layout.ranks_per_node == 3);
    BOOST_TEST(layout.cpus == 6);
}

BOOST_AUTO_TEST_CASE(the_memory_of_a_node_limits_its_ranks_too) {
    const RankLayout layout =
        lay_out({.ranks = 4, .memory_per_cpu = 512 * mebibyte}, {.cores = 8, .memory = 1024 * mebibyte});
    BOOST_TEST(layout.nodes == 2);
    BOOST_TEST(layout.memory == 1024 * mebibyte);
}

BOOST_AUTO_TEST_CASE(devices_for_the_job_are_divided_and_those_for_a_rank_multiplied) {
    BOOST_TEST(lay_out({.least_nodes = 2, .devices = 4}, {}).devices == 2);
    BOOST_TEST(lay_out({.ranks_per_node = 3, .least_nodes = 2, .devices_per_rank = 1}, {}).devices == 3);
}

BOOST_AUTO_TEST_CASE(ranks_that_do_not_fit_the_stated_nodes_are_refused) {
    BOOST_CHECK_THROW(static_cast<void>(lay_out({.ranks = 5, .ranks_per_node = 2, .most_nodes = 2}, {})),
                      Error);
}

BOOST_AUTO_TEST_CASE(the_id_of_an_array_task_leads_back_to_that_task) {
    BOOST_TEST(slurm_id_of_task(JobId{7}, 3) == 1100000073);
    for (const std::int64_t job : {1, 7, 10, 999'999, 123'456'789}) {
        BOOST_TEST(!target_of_slurm_id(job).index);
        for (const TaskIndex index : {0, 9, 10, 12'345, 9'999'999}) {
            const Target target = target_of_slurm_id(slurm_id_of_task(JobId{job}, index));
            BOOST_TEST((target.job == JobId{job} && target.index == index), job << "_" << index);
        }
    }
}

BOOST_AUTO_TEST_CASE(a_private_value_is_not_searched_for_further_placeholders) {
    const PrivateValues values{.private_directory = "/tmp/%(job)", .job = "7"};
    BOOST_TEST(fill_in_private_values("%(private)/%(job)%(other)%", values) == "/tmp/%(job)/7%(other)%");
}

BOOST_AUTO_TEST_SUITE_END()
