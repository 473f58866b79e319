#include "cli/display/dashboard.hpp"

#include <algorithm>

#include "tests/support.hpp"

using namespace htcgrid;
using namespace std::literals;

namespace {

Overview gateway_at(Duration time, int busy, std::int64_t finished) {
    Overview view{.slots = {4, busy, 4 - busy}, .utilisation = busy / 4.0};
    view.load.at = Timestamp{time};
    view.load.queues.push_back({.name = "default", .running = busy, .waiting = 1200});
    view.partitions.emplace_back().finished_tasks = finished;
    return view;
}

JobStatus job_with(std::int64_t done, std::string name = "blast") {
    return {.id = JobId{7},
            .state = TaskState::running,
            .counts = {.ready = 1000 - done, .done = done},
            .name = std::move(name),
            .started = Timestamp{}};
}

}  // namespace

BOOST_AUTO_TEST_SUITE(dashboard)

BOOST_AUTO_TEST_CASE(it_shows_rates_time_left_and_history) {
    cli::Dashboard board;
    board.add_snapshot(gateway_at(10s, 0, 100), {job_with(100)});
    board.add_snapshot(gateway_at(12s, 2, 100), {job_with(100)});
    board.add_snapshot(gateway_at(20s, 4, 400), {job_with(400)});
    const auto lines = board.draw({24, 80});
    BOOST_TEST(lines.at(1) == "Slots  [################] 4 of 4 busy                _=#");
    BOOST_TEST(lines.at(2) == "Tasks  4 running, 1,200 queued, 38/s                 _#");
    BOOST_TEST(lines.at(5) == "7    blast  running  [###.....]  400/1,000  -       20s   -        30/s");
    BOOST_TEST(board.draw({24, 80, true}).at(1).ends_with("▁▅█"));
}

BOOST_AUTO_TEST_CASE(it_fits_any_terminal_and_keeps_room_for_partitions) {
    cli::Dashboard board;
    board.add_snapshot(gateway_at(10s, 1, 0), std::vector(50, job_with(1, "é\x1b[2J")));
    for (int rows = 1; rows < 70; ++rows) {
        for (const int columns : {1, 7, 40, 200}) {
            const auto lines = board.draw({rows, columns});
            BOOST_TEST(std::ssize(lines) <= rows);
            for (const std::string& line : lines) {
                BOOST_TEST(cli::first_characters(line, columns) == line);
                BOOST_TEST(line.find('\x1b') == std::string::npos);
            }
        }
    }
    const auto lines = board.draw({24, 80});
    BOOST_TEST(lines.at(20) == "... and more: see 'htcgrid list'");
    BOOST_TEST(lines.at(22).starts_with("PARTITION"));
}

BOOST_AUTO_TEST_CASE(a_retry_restarts_the_rate_meter) {
    cli::RateMeter meter;
    BOOST_TEST(!meter.add_sample({.ready = 1}, 0s));
    BOOST_TEST(meter.add_sample({.ready = 1, .done = 100}, 10s).value_or(0) == 10.0);
    BOOST_TEST(!meter.add_sample({.ready = 1, .done = 60}, 20s));
    BOOST_TEST(meter.add_sample({.ready = 1, .done = 70}, 22s).value_or(0) == 5.0);
}

BOOST_AUTO_TEST_CASE(time_on_hold_and_held_tasks_do_not_count_for_the_time_left) {
    cli::RateMeter meter;
    BOOST_TEST(meter.add_sample({.running = 2, .done = 10}, 0s, 0.5).value_or(0) == 0.5);
    BOOST_TEST(!meter.add_sample({.held = 90, .done = 12}, 1s));
    BOOST_TEST(!meter.add_sample({.ready = 90, .done = 12}, 3600s));
    BOOST_TEST(meter.add_sample({.ready = 80, .running = 2, .done = 20}, 3602s, 0.5).value_or(0) == 4.0);
    BOOST_TEST(cli::format_time_left({.held = 1000, .ready = 40}, 4) == "10s");
}

BOOST_AUTO_TEST_CASE(the_mean_run_time_gives_no_rate_for_a_workflow_or_for_tasks_that_outlast_it) {
    const JobStatus workflow{.counts = {.running = 1}, .workflow = true, .mean_run_time = 1s};
    BOOST_TEST(!cli::usual_rate_of({&workflow, 1}));
    cli::RateMeter meter;
    BOOST_TEST(meter.add_sample({.running = 1, .done = 9}, 0s, 1.0).has_value());
    BOOST_TEST(!meter.add_sample({.running = 1, .done = 9}, 10s, 1.0));
}

BOOST_AUTO_TEST_SUITE_END()
