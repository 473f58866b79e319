#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/model/states.hpp"
#include "libhtcgrid/model/validate.hpp"
#include "tests/support.hpp"

using namespace htcgrid;
using namespace std::literals;

namespace {

constexpr TaskLifecycle running_task{.state = TaskState::running};

int runs_until_it_fails(Reason reason, TaskState state, const RetryBudgets& budgets) {
    TaskLifecycle task{.retries = 1};
    while (task.state == TaskState::ready) {
        task.state = state;
        task = after_attempt(task, reason, {}, budgets);
    }
    BOOST_TEST(task.state == TaskState::failed);
    BOOST_TEST((task.reason == reason));
    return task.attempts;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(model)

BOOST_AUTO_TEST_CASE(each_kind_of_failure_has_its_own_finite_budget) {
    const RetryBudgets budgets{.losses = 4, .interruptions = 9};
    BOOST_TEST(runs_until_it_fails(Reason::exit, TaskState::running, budgets) == 2);
    BOOST_TEST(runs_until_it_fails(Reason::launcher_lost, TaskState::running, budgets) == 5);
    BOOST_TEST(runs_until_it_fails(Reason::launcher_lost, TaskState::ready, budgets) == 10);
    BOOST_TEST(runs_until_it_fails(Reason::launcher_stopped, TaskState::running, budgets) == 10);
}

BOOST_AUTO_TEST_CASE(a_task_that_finishes_before_its_cancel_arrives_keeps_its_result) {
    BOOST_TEST(after_attempt(running_task, {}, PendingAction::cancel, {}).state == TaskState::done);
}

BOOST_AUTO_TEST_CASE(a_pending_action_overrides_a_retry) {
    BOOST_TEST(
        after_attempt({.state = TaskState::running, .retries = 5}, Reason::exit, PendingAction::cancel, {})
            .state == TaskState::cancelled);
    BOOST_TEST(after_attempt(running_task, Reason::launcher_lost, PendingAction::hold, {}).state ==
               TaskState::held);
}

BOOST_AUTO_TEST_CASE(retry_revives_what_a_failure_cancelled_and_not_what_the_user_did) {
    const TaskLifecycle by_user{.state = TaskState::cancelled, .reason = Reason::cancelled};
    const TaskLifecycle by_limit{.state = TaskState::cancelled, .reason = Reason::failure_limit};
    const TaskLifecycle by_parent{.state = TaskState::cancelled, .reason = Reason::dependency};
    BOOST_TEST((after_action(by_user, Action::retry, Gate::open) == by_user));
    BOOST_TEST((after_gate(by_user, Gate::closed) == by_user));
    BOOST_TEST(after_action(by_limit, Action::retry, Gate::open).state == TaskState::ready);
    BOOST_TEST(after_gate(by_parent, Gate::closed).state == TaskState::waiting);
    BOOST_TEST((after_action(by_parent, Action::cancel, Gate::broken) == by_user));
}

BOOST_AUTO_TEST_CASE(only_a_final_node_ever_leaves_done) {
    for (const TaskState state : every_state)
        BOOST_TEST(is_allowed(TaskState::done, state) == (state == TaskState::waiting));
    const TaskLifecycle done{.state = TaskState::done};
    for (const Gate gate : {Gate::open, Gate::closed, Gate::broken}) {
        BOOST_CHECK(after_gate(done, gate) == done);
        for (const Action action : {Action::cancel, Action::hold, Action::release, Action::retry})
            BOOST_CHECK(after_action(done, action, gate) == done);
    }
}

BOOST_AUTO_TEST_CASE(a_job_has_ended_only_when_all_its_tasks_have) {
    BOOST_TEST(job_state({.held = 1, .failed = 9}) == TaskState::held);
    BOOST_TEST(job_state({.ready = 1, .done = 9}) == TaskState::running);
    BOOST_TEST(job_state({.done = 8, .failed = 1, .cancelled = 1}) == TaskState::failed);
    BOOST_TEST(job_state({.done = 9, .cancelled = 1}) == TaskState::cancelled);
}

BOOST_AUTO_TEST_CASE(descriptions_that_could_not_work_are_refused) {
    const std::string digest(64, 'a');
    CHECK_REFUSES(validate(JobDescription{}), "no program");
    CHECK_REFUSES(validate(JobDescription{.command = {"a\0b"s}}), "NUL");
    CHECK_REFUSES(validate(JobDescription{.command = {"x"}, .array = {{1, 2}}, .lines = {"a"}}),
                  "only one of");
    CHECK_REFUSES(validate(JobDescription{.command = {"x"}, .resources = {.cpus = 0}}), "cpus must be");
    CHECK_REFUSES(validate(JobDescription{.command = {"x"}, .environment = {{"A=B", ""}}}),
                  "name of a variable");
    CHECK_REFUSES(validate(JobDescription{.command = {"x"}, .directory = "here"}), "absolute");
    CHECK_REFUSES(validate(JobDescription{.command = {"x"}, .inputs = {{"../a", digest}}}), "without '..'");
    CHECK_REFUSES(validate(JobDescription{.command = {"x"}, .inputs = {{"a", digest}, {"a", digest}}}),
                  "both be named");
    CHECK_REFUSES(validate(JobDescription{.command = {"x"}, .lines = {"ok", "/etc/x"}, .outputs = {"{}"}}),
                  "'/etc/x'");
    CHECK_REFUSES(validate(JobDescription{.command = {"x"}, .lines = {"a", "a"}, .outputs = {"{}"}}),
                  "come twice");
    CHECK_REFUSES(validate(JobDescription{.command = {"x"}, .array = {{1, 2}}, .outputs = {"a"}}),
                  "put {} in its name");
    CHECK_REFUSES(validate(JobDescription{.command = {"x"}, .array = {{1, 2}}, .edges = {{1, 3}}}),
                  "names task 3");
    CHECK_REFUSES(
        validate(JobDescription{.command = {"x"}, .array = {{1, 3}}, .edges = {{1, 2}, {2, 3}, {3, 2}}}),
        "cycle");
}

BOOST_AUTO_TEST_CASE(limits_hold_at_their_edge) {
    const std::string longest(limits::argument_bytes, 'x');
    validate(JobDescription{.command = {"x", longest}, .array = {{1, limits::tasks_per_job}}});
    CHECK_REFUSES(validate(JobDescription{.command = {"x", longest + "x"}}), "131,071");
    CHECK_REFUSES(validate(JobDescription{.command = std::vector(17, longest)}), "2,097,152");
    CHECK_REFUSES(validate(JobDescription{.command = {"x"}, .array = {{0, limits::tasks_per_job}}}),
                  "10,000,000");
    CHECK_REFUSES(
        validate(JobDescription{.command = {"x"}, .outputs = std::vector(2000, std::string(4000, 'n'))}),
        "bytes of file names");
    CHECK_REFUSES(validate(JobDescription{.command = {"x"}, .name = std::string(256, 'n')}), "255");
}

BOOST_AUTO_TEST_CASE(malformed_json_is_refused_by_name) {
    const auto parse = [](const std::string& text) { return api::parse_request<JobDescription>(text); };
    CHECK_REFUSES(parse("{"), "not valid JSON");
    CHECK_REFUSES(parse("[]"), "the body must be an object");
    CHECK_REFUSES(parse(R"({"owner": "root"})"), "unknown field 'owner'");
    CHECK_REFUSES(parse(R"({"command": "ls"})"), "command must be a list");
    CHECK_REFUSES(parse(R"({"command": [{"base64": "!"}]})"), "command must be a string");
    CHECK_REFUSES(parse(R"({"retries": 99999999999})"), "retries must be a whole number");
    CHECK_REFUSES(parse(R"({"resources": {"time": 1e300}})"), "time must be a number");
    CHECK_REFUSES(parse(std::string(100'000, '[')), "nested deeper");
    CHECK_REFUSES(parse("[" + std::string(limits::request_values, ',')), "more values");
    BOOST_TEST(parse(R"({"name": "\"[[[[[[[[[[[[[[[[[[[[\\"})").name.size() == 22U);
}

BOOST_AUTO_TEST_CASE(a_client_passes_over_the_fields_of_a_newer_gateway) {
    BOOST_TEST(api::parse_reply<JobStatus>(R"({"state": "held", "novel": 1})").state == TaskState::held);
}

BOOST_AUTO_TEST_SUITE_END()
