// The decisions about how a task has ended: how long its result is held, and what becomes of its output.
#include <csignal>

#include "controller/tracker.hpp"
#include "launcher/node/result_files.hpp"
#include "launcher/shepherd/scratch_paths.hpp"
#include "launcher/shepherd/shared_file.hpp"
#include "libhtcgrid/base/background.hpp"
#include "libhtcgrid/base/temporary_directory.hpp"
#include "tests/support.hpp"

namespace htcgrid::node {
namespace {

using namespace std::literals;

wire::Result exited_after(Duration run_time, int status = 0) {
    wire::Result result;
    result.set_exit_code(status);
    result.set_run_us(run_time.count());
    return result;
}

/// The verdict on processes that write so much every tenth of a second, and how long it takes to reach it.
std::pair<BackgroundProgress::State, Duration> verdict_on_writing(std::int64_t bytes,
                                                                  std::int64_t unread = 0) {
    BackgroundProgress progress;
    Activity activity{.unread_bytes = unread};
    for (Duration time{}; time < 10min; time += 100ms, activity.written_bytes += bytes) {
        const auto verdict = progress.classify(activity, Clock::time_point{time});
        if (verdict != BackgroundProgress::State::working) return {verdict, time};
    }
    return {BackgroundProgress::State::working, 10min};
}

constexpr NodeFacts batch_node{.is_in_allocation = true};
constexpr NodeFacts own_machine{};

}  // namespace

BOOST_AUTO_TEST_SUITE(endings)

BOOST_AUTO_TEST_CASE(a_result_is_held_in_proportion_to_its_tasks_length) {
    BOOST_TEST((holding_times(exited_after(0s), batch_node).result == 100ms));
    BOOST_TEST((holding_times(exited_after(2s), batch_node).result == 1100ms));
    BOOST_TEST((holding_times(exited_after(10h), batch_node).result == 3s));
    BOOST_TEST((holding_times(exited_after(2s), own_machine).result == 100ms));
}

BOOST_AUTO_TEST_CASE(only_a_lone_task_relies_on_the_schedulers_warning) {
    NodeFacts node{.is_in_allocation = true, .is_warned_of_end = true};
    BOOST_TEST((holding_times(exited_after(0s), node).result == 1us));
    BOOST_TEST((holding_times(exited_after(2ms, 128 + SIGTERM), node).result == 1s));
    node.has_other_tasks = true;
    BOOST_TEST((holding_times(exited_after(0s), node).result == 100ms));
}

BOOST_AUTO_TEST_CASE(a_tiny_task_never_keeps_its_slot_unless_it_seems_to_have_been_signalled) {
    BOOST_TEST((holding_times(exited_after(2ms), batch_node).slot == 0s));
    BOOST_TEST((holding_times(exited_after(2ms, 1), own_machine).result == 0s));
    BOOST_TEST((holding_times(exited_after(2ms, 128 + SIGTERM), batch_node).slot == 1s));
}

BOOST_AUTO_TEST_CASE(only_a_tasks_last_attempt_adds_to_a_shared_file) {
    BOOST_TEST(file_step_for(exited_after(1s), true) == wire::FileOrder::APPEND);
    BOOST_TEST(file_step_for(exited_after(1s, 1), true) == wire::FileOrder::DISCARD);
    BOOST_TEST(file_step_for(exited_after(1s, 1), false) == wire::FileOrder::APPEND_FAILED);
    wire::Result interrupted = exited_after(1s);
    mark_interrupted(interrupted, wire::LAUNCHER_STOPPED);
    BOOST_TEST(file_step_for(interrupted, false) == wire::FileOrder::DISCARD);
}

BOOST_AUTO_TEST_CASE(the_end_of_a_batch_job_confirms_no_death_on_a_node_that_it_may_have_lost) {
    const controller::BatchJob cancelled;
    const controller::BatchJob failed{.has_lost_node = true};
    BOOST_TEST(controller::has_confirmed_death({.nodes = 1, .silent_launchers = 1}, &cancelled));
    BOOST_TEST(controller::has_confirmed_death({.nodes = 2}, &cancelled));
    BOOST_TEST(!controller::has_confirmed_death({.nodes = 2, .silent_launchers = 1}, &cancelled));
    BOOST_TEST(!controller::has_confirmed_death({.nodes = 1}, &failed));
}

BOOST_AUTO_TEST_CASE(an_append_that_was_cut_short_is_taken_out_before_its_spool_goes) {
    const TemporaryDirectory directory{new_scratch_path(fs::temp_directory_path())};
    const fs::path log = directory.root() / "log";
    wire::PendingOutput noted;
    noted.set_path(log.native());
    noted.set_spool((directory.root() / "spool").native());
    noted.set_offset(8);
    replace_file(noted.spool(), "the whole output\n");
    replace_file(log, "earlier\nthe wh");
    replace_file(directory.root() / sha256(log.native()), noted.SerializeAsString());
    repair_shared_file(log, directory.root() / "record");
    BOOST_TEST(try_read_file(log).value_or("") == "earlier\n");
}

BOOST_AUTO_TEST_CASE(background_processes_are_waited_for_while_they_work) {
    using enum BackgroundProgress::State;
    BOOST_TEST((verdict_on_writing(0) == std::pair{idle, Duration{2s}}));
    BOOST_TEST((verdict_on_writing(10) == std::pair{endless, Duration{62s}}));
    BOOST_TEST((verdict_on_writing(100'000).first == working));
    BOOST_TEST((verdict_on_writing(0, 5) == std::pair{stuck, Duration{62s}}));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace htcgrid::node
