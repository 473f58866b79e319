#include "launcher/node/backlog.hpp"
#include "launcher/node/outbox.hpp"
#include "launcher/node/slots.hpp"
#include "libhtcgrid/db/hint.hpp"
#include "tests/support.hpp"

using namespace htcgrid;
using namespace htcgrid::node;
using namespace std::literals;

namespace {

constexpr Clock::time_point noon{12h};

wire::Result result_of(TaskIndex index) {
    wire::Result result;
    set_id(*result.mutable_attempt(), {JobId{1}, index, 1});
    return result;
}

wire::Report next_report(Outbox& outbox, Clock::time_point now = noon) {
    wire::Report report;
    outbox.fill(report, now);
    return report;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(launcher)

BOOST_AUTO_TEST_CASE(tasks_get_disjoint_slots_and_gpus) {
    Slots slots{{3, 10, Amounts{"gpus=2"}}};
    const Allotment first = slots.take({2, 6, Amounts{"gpus=1"}}).value_or(Allotment{});
    BOOST_TEST(!slots.take({1, 5}));
    const Allotment second = slots.take({1, 4, Amounts{"gpus=1"}}).value_or(Allotment{});
    BOOST_TEST(first.slots == (std::vector{0, 1}));
    BOOST_TEST(second.slots == std::vector{2});
    BOOST_TEST(second.devices == std::vector{1});
    BOOST_TEST(!slots.take({1, 0}));
    slots.give_back(first);
    BOOST_TEST(slots.take({2, 6, Amounts{"gpus=1"}}).has_value());
}

BOOST_AUTO_TEST_CASE(the_prefetch_follows_how_fast_tasks_end) {
    Backlog backlog;
    for (int i = 1; i <= 500; ++i) backlog.note_finished(1, noon + i * 1ms);
    BOOST_TEST(backlog.prefetch(noon + 500500us) == 300);
    BOOST_TEST(backlog.prefetch(noon + 1s) == 0);
}

BOOST_AUTO_TEST_CASE(prefetched_tasks_go_back_when_no_slot_comes) {
    Backlog backlog;
    backlog.push({.key = {JobId{1}, 1, 1}, .size = {.cores = 1}}, noon);
    BOOST_TEST(backlog.remove_stale(noon + 100ms).empty());
    BOOST_TEST(backlog.remove_stale(noon + Backlog::max_wait).size() == 1U);
    BOOST_TEST(backlog.empty());
}

BOOST_AUTO_TEST_CASE(only_very_brief_tasks_are_batched_and_expedited_tasks_take_turns) {
    Backlog backlog;
    const auto pop = [&](Clock::time_point now) {
        return backlog.pop(now, 2, [](const Task&) { return true; });
    };
    const auto spec = std::make_shared<TaskSpec>();
    for (TaskIndex index = 1; index <= 100; ++index)
        backlog.push({.key = {JobId{1}, index, 1}, .spec = spec, .size = {.cores = 1}}, noon);
    BOOST_TEST(pop(noon).size() == 1U);
    for (int i = 0; i < 400; ++i) backlog.note_finished(1, noon);
    BOOST_TEST(pop(noon).size() == 10U);
    for (const TaskIndex index : {1, 2})
        backlog.push({.key = {JobId{2}, index, 1}, .spec = spec, .size = {.cores = 1}, .is_expedited = true},
                     noon);
    for (const std::int64_t job : {2, 1, 2, 1, 1}) BOOST_TEST(number(pop(noon).front().key.job) == job);
    BOOST_TEST(pop(noon + 1s).size() == 1U);
}

BOOST_AUTO_TEST_CASE(a_result_is_sent_again_until_it_is_acknowledged) {
    Outbox outbox{"/nonexistent"};
    outbox.add(result_of(1), noon);
    outbox.give_back({JobId{1}, 2, 1});
    BOOST_TEST(next_report(outbox).returned_size() == 1);
    outbox.rewind();
    const wire::Report again = next_report(outbox, noon + 3s);
    BOOST_TEST(again.results(0).age_us() == 3'000'000);
    BOOST_TEST(again.returned_size() == 0);  // It might by now be this launcher's once more.
    outbox.add(result_of(3), noon);
    outbox.acknowledge();
    BOOST_TEST((outbox.finished() == std::vector<AttemptKey>{{JobId{1}, 3, 1}}));
}

BOOST_AUTO_TEST_CASE(an_output_file_that_cannot_be_read_is_no_success) {
    Outbox outbox{"/nonexistent"};
    wire::Result result = result_of(1);
    result.add_files()->set_size(10);
    outbox.add(result, noon);
    const wire::Report report = next_report(outbox);
    BOOST_TEST(report.results(0).ending() == wire::OUTPUT_FAILED);
    BOOST_TEST(report.results(0).files_size() == 0);
}

BOOST_AUTO_TEST_CASE(a_stream_is_uploaded_after_its_beginning_and_before_its_result) {
    Outbox outbox{"/nonexistent"};
    const auto add_chunk = [&](int output_number, std::int64_t offset, std::size_t size) {
        wire::Chunk chunk;
        *chunk.mutable_attempt() = result_of(1).attempt();
        chunk.set_output_number(output_number);
        chunk.set_offset(offset);
        chunk.set_data(std::string(size, 'x'));
        outbox.add(std::move(chunk));
    };
    add_chunk(1, 0, 100'000);
    BOOST_TEST(outbox.next_upload() != nullptr);
    outbox.uploads().receive({});
    add_chunk(2, 0, 10);
    add_chunk(2, 10, 100'000);
    outbox.add(result_of(1), noon);
    BOOST_TEST(outbox.next_upload() == nullptr);
    const wire::Report first = next_report(outbox);
    // The task must not count as ready for as long as its result waits.
    BOOST_TEST((first.results_size() == 0 && first.starts_size() == 1));
    outbox.acknowledge();
    BOOST_TEST(next_report(outbox).starts_size() == 0);
    BOOST_TEST(outbox.next_upload() != nullptr);
    BOOST_TEST(!outbox.release_uploaded());
    outbox.uploads().receive({});
    BOOST_TEST(outbox.release_uploaded());
    BOOST_TEST(next_report(outbox).results_size() == 1);
}

BOOST_AUTO_TEST_CASE(a_hint_of_any_size_fits_a_notification) {
    db::Hint hint{.work = true, .jobs = {JobId{7}, JobId{9}}};
    BOOST_TEST((db::decode_hint(encode(hint)) == hint));
    for (std::int64_t job = 1; job < 5000; ++job) hint.jobs.insert(JobId{job});
    BOOST_TEST(encode(hint).size() < 8000U);
    BOOST_TEST(db::decode_hint(encode(hint)).all_jobs);
}

BOOST_AUTO_TEST_SUITE_END()
