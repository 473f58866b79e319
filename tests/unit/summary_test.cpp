#include <fmt/core.h>

#include "server/page/failure_groups.hpp"
#include "server/page/grouped_graph.hpp"
#include "tests/support.hpp"

using namespace htcgrid;

namespace {

TaskStatus failed_task(TaskIndex index, std::string line) {
    return {.index = index,
            .state = TaskState::failed,
            .exit_code = 1,
            .reason = Reason::exit,
            .line = std::move(line)};
}

GroupedGraph grouped(const std::vector<std::string>& names, const std::vector<Edge>& edges) {
    std::vector<TaskIndex> indices;
    for (TaskIndex index = 1; index <= std::ssize(names); ++index) indices.push_back(index);
    std::vector states(names.size(), TaskState::done);
    states[names.size() / 2] = TaskState::failed;
    return GraphGrouping{names, edges}.with_states(indices, states);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(summaries)

BOOST_AUTO_TEST_CASE(the_message_is_the_last_line_that_speaks_of_a_failure) {
    BOOST_TEST(failure_message_in("Traceback:\n  File \"a.py\"\nKeyError: 'x'\n\n") == "KeyError: 'x'");
    BOOST_TEST(failure_message_in("Error in f(): no x\r\nExecution halted\r\n") == "Error in f(): no x");
    BOOST_TEST(failure_message_in("java.io.IOException: full\n\tat Main.onError(Main.java:3)\n") ==
               "java.io.IOException: full");
    BOOST_TEST(failure_message_in("10%\r20%\rgave up\n") == "gave up");
    BOOST_TEST(failure_message_in(" \n").empty());
}

BOOST_AUTO_TEST_CASE(messages_that_differ_only_in_a_tasks_values_are_one_group) {
    FailureGroups failures;
    failures.add(failed_task(1, "a"), "cannot read a at line 12 of /data/x");
    failures.add(failed_task(2, "two words"), "cannot read two words at line 7 of /other");
    failures.add(failed_task(3, "a"), "cannot write a at line 12 of /data/x");
    const std::vector<FailureGroup> groups = failures.groups();
    BOOST_REQUIRE(groups.size() == 2U);
    BOOST_TEST(groups[0].lines == (std::vector<std::string>{"a", "two words"}));
    BOOST_TEST(failures.members_of(groups[1].id) == std::vector{3});
}

BOOST_AUTO_TEST_CASE(with_too_many_messages_every_task_is_still_counted) {
    FailureGroups failures;
    for (TaskIndex index = 1; index <= 250; ++index)
        failures.add(failed_task(index, ""), std::string(index, 'x'));
    const std::vector<FailureGroup> groups = failures.groups();
    BOOST_TEST(groups.size() == FailureGroups::most_groups + 1);
    BOOST_TEST((groups[0].tasks == 50 && groups[0].message.empty()));
}

BOOST_AUTO_TEST_CASE(a_long_chain_of_different_names_is_cut_into_bands_that_count_every_task) {
    std::vector<std::string> names;
    std::vector<Edge> edges;
    for (TaskIndex node = 0; node < 1000; ++node) {
        names.push_back("step_" + std::string(node + 1, 'x'));
        if (node > 0) edges.push_back({node - 1, node});
    }
    const GroupedGraph graph = grouped(names, edges);
    BOOST_REQUIRE(graph.groups.size() == 8U);
    BOOST_TEST(graph.edges.size() == 7U);
    BOOST_TEST(graph.groups[0].name == "step_x*");
    for (const GraphGroup& group : graph.groups) BOOST_TEST(group.counts.total() == 125);
    BOOST_TEST((graph.groups[4].state == TaskState::failed && graph.groups[4].example == 501));
}

BOOST_AUTO_TEST_CASE(a_loop_of_two_kinds_of_step_is_two_groups) {
    std::vector<std::string> names;
    std::vector<Edge> edges;
    for (TaskIndex node = 0; node < 400; ++node) {
        names.push_back(fmt::format("{}_{}", node % 2 == 0 ? "run" : "check", node / 2));
        if (node > 0) edges.push_back({node - 1, node});
    }
    const GroupedGraph graph = grouped(names, edges);
    BOOST_REQUIRE(graph.groups.size() == 2U);
    BOOST_TEST((graph.groups[1].name == "check_*" && graph.groups[1].counts.done == 200));
}

BOOST_AUTO_TEST_SUITE_END()
