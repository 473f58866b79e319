#include "libhtcgrid/model/workflow_rules.hpp"

#include "tests/support.hpp"

using namespace htcgrid;

namespace {

constexpr TaskLifecycle started{.state = TaskState::running, .retries = 2};

std::map<TaskIndex, TaskState> states_after(std::span<const GatedEdge> edges, TaskState from,
                                            Gate job_gate = Gate::open) {
    std::map<TaskIndex, TaskLifecycle> children;
    const auto reason = from == TaskState::cancelled ? std::optional{Reason::dependency} : std::nullopt;
    for (const GatedEdge& gated : edges) children[gated.edge.child] = {from, reason};
    std::map<TaskIndex, TaskState> states;
    for (const RevisedTask& revised : propagate_gates(edges, children, job_gate))
        states[revised.index] = revised.task.state;
    return states;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(workflow_rules)

BOOST_AUTO_TEST_CASE(a_task_is_ready_only_when_all_its_gates_are_open) {
    const std::vector<GatedEdge> edges{{{1, 3}, Gate::open}, {{2, 3}, Gate::closed}, {{1, 4}, Gate::open}};
    BOOST_TEST(states_after(edges, TaskState::waiting).at(3) == TaskState::waiting);
    BOOST_TEST(states_after(edges, TaskState::waiting).at(4) == TaskState::ready);
    BOOST_TEST(states_after(edges, TaskState::waiting, Gate::closed).at(4) == TaskState::waiting);
}

BOOST_AUTO_TEST_CASE(a_failure_cancels_every_descendant_up_to_a_lenient_edge) {
    const std::vector<GatedEdge> edges{{{3, 4}, Gate::closed, true}, {{2, 3}}, {{1, 2}, Gate::broken}};
    const auto states = states_after(edges, TaskState::waiting);
    BOOST_TEST(states.at(2) == TaskState::cancelled);
    BOOST_TEST(states.at(3) == TaskState::cancelled);
    BOOST_TEST(states.at(4) == TaskState::ready);
}

BOOST_AUTO_TEST_CASE(a_retried_parent_brings_back_the_descendants_that_it_had_cancelled) {
    const std::vector<GatedEdge> edges{{{1, 2}, Gate::closed}, {{2, 3}, Gate::broken}};
    for (const auto& [index, state] : states_after(edges, TaskState::cancelled))
        BOOST_TEST(state == TaskState::waiting, index);
}

BOOST_AUTO_TEST_CASE(the_final_task_waits_for_all_others_for_child_jobs_and_for_the_close) {
    const TaskCounts only_it{.waiting = 1, .done = 2, .failed = 1, .cancelled = 1};
    BOOST_TEST(is_final_task_due(only_it, 0, false));
    BOOST_TEST(!is_final_task_due(only_it, 1, false));
    BOOST_TEST(!is_final_task_due(only_it, 0, true));
    BOOST_TEST(!is_final_task_due({.held = 1, .waiting = 1}, 0, false));
}

BOOST_AUTO_TEST_CASE(the_final_task_decides_the_result_once_it_has_ended_for_good) {
    const JobRules aborted{.final_index = 9, .result = 5};
    BOOST_TEST(after_outcome(9, started, {}, {}, aborted).job_result.value_or(-1) == 0);
    BOOST_TEST(after_outcome(9, started, {Reason::exit}, {}, aborted).job_result.value_or(-1) == 5);
    const OutcomeEffect last = after_outcome(9, started, {Reason::exit, NextStep::abort, 7}, {}, aborted);
    BOOST_TEST(last.job_result.value_or(-1) == 1);
    BOOST_TEST(!last.aborts_job);
}

BOOST_AUTO_TEST_CASE(only_the_first_abort_counts_and_its_task_is_not_retried) {
    const Outcome abort{Reason::exit, NextStep::abort, 4};
    const OutcomeEffect first = after_outcome(1, started, abort, {}, {});
    BOOST_TEST((first.aborts_job && first.job_result == 4));
    BOOST_TEST(first.task.state == TaskState::failed);
    BOOST_TEST(first.task.retries == 2);
    const OutcomeEffect second = after_outcome(2, started, abort, {}, {.result = 0});
    BOOST_TEST((!second.aborts_job && second.job_result == 0));
}

BOOST_AUTO_TEST_CASE(a_task_waits_for_its_child_job_and_keeps_that_result_through_an_interruption) {
    const OutcomeEffect waiting = after_outcome(1, started, {.next_step = NextStep::wait}, {}, {});
    BOOST_TEST(waiting.task.state == TaskState::waiting);
    BOOST_TEST(waiting.task.failures == 0);
    BOOST_TEST(
        after_outcome(1, started, {.next_step = NextStep::wait}, PendingAction::cancel, {}).task.state ==
        TaskState::cancelled);
    BOOST_TEST(!after_outcome(1, started, {Reason::launcher_lost}, {}, {}).consumes_child_result);
    BOOST_TEST(after_outcome(1, started, {Reason::exit}, {}, {}).consumes_child_result);
    BOOST_TEST(result_of_child_job(TaskState::done, {}) == 0);
    BOOST_TEST(result_of_child_job(TaskState::cancelled, {}) == 1);
    BOOST_TEST(result_of_child_job(TaskState::failed, -9) == -9);
}

BOOST_AUTO_TEST_CASE(exit_rules_choose_the_next_step) {
    const ExitRules rules{.no_retry_on = 3, .abort_on = 4, .abort_result = 0};
    BOOST_TEST((apply_exit_rules(rules, 1, true).next_step == NextStep::usual));
    BOOST_TEST((apply_exit_rules(rules, 3, true).next_step == NextStep::no_retry));
    BOOST_TEST((apply_exit_rules(rules, 4, true).next_step == NextStep::abort));
    const ExitRules strict{.abort_on_failure = true};
    BOOST_TEST((apply_exit_rules(strict, 2, true).next_step == NextStep::usual));
    BOOST_TEST(apply_exit_rules(strict, 2, false).abort_result == 2);
    BOOST_TEST((apply_exit_rules(strict, 0, false).next_step == NextStep::usual));
    BOOST_TEST((apply_exit_rules(strict, {}, false).next_step == NextStep::abort));
}

BOOST_AUTO_TEST_CASE(a_resumed_child_job_skips_only_what_is_done_unchanged_and_behind_nothing_that_runs) {
    JobDescription job{.edges = {{2, 3}}, .final_task = 4};
    for (const char* const name : {"same", "edited", "behind", "last"})
        job.tasks.push_back({.name = name, .version = "1"});
    const EarlierRun earlier{.done = {{"same", "1"}, {"edited", "0"}, {"behind", "1"}, {"last", "1"}},
                             .child_jobs = {{"edited", JobId{7}}, {"behind", JobId{8}}}};
    BOOST_TEST((resume_from(earlier, job) == std::map<TaskIndex, JobId>{{2, JobId{7}}}));
    for (const TaskSpec& task : job.tasks)
        BOOST_TEST((task.skip == true) == (task.name == "same"), task.name);
}

BOOST_AUTO_TEST_SUITE_END()
