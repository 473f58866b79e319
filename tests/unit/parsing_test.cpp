#include "cli/display/progress.hpp"
#include "cli/submission/environment.hpp"
#include "cli/submission/line_file.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/indices.hpp"
#include "tests/support.hpp"

using namespace htcgrid;
using namespace std::literals;
using Lines = std::vector<std::string>;

BOOST_AUTO_TEST_SUITE(parsing)

BOOST_AUTO_TEST_CASE(durations_are_read_in_every_usual_spelling) {
    for (const char* text :
         {"90m", "1h30m", "1H30M", "1.5h", "5400s", "01:30:00", "0-01:30:00", " 1h 30min "}) {
        BOOST_TEST(parse_duration(text).count() == Duration{90min}.count(), text);
    }
    BOOST_TEST((parse_duration("250ms") == 250ms));
    BOOST_TEST((parse_duration("2-12:00:00") == 60h));
}

BOOST_AUTO_TEST_CASE(ambiguous_and_malformed_durations_are_refused) {
    CHECK_REFUSES(parse_duration("90"), "has no unit");
    for (const char* text : {"", "10:30", "1h30", "-5s", "1:99:00", "fast", "1e3s", "h"}) {
        CHECK_REFUSES(parse_duration(text), "is not a duration");
    }
    CHECK_REFUSES(parse_duration("99999999999999999999d"), "limit");
}

BOOST_AUTO_TEST_CASE(sizes_carry_units) {
    for (const char* text : {"1536M", "1.5G", "1.5g", "1.5GB", "1.5 GiB", "1572864K"}) {
        BOOST_TEST(parse_size(text) == 1536 * mebibyte, text);
    }
    CHECK_REFUSES(parse_size("4096"), "has no unit");
    for (const char* text : {"", "4X", "-1G", "1G1M", "1,5G", "4BB"})
        CHECK_REFUSES(parse_size(text), "is not a size");
    CHECK_REFUSES(parse_size("99999P"), "limit");
}

BOOST_AUTO_TEST_CASE(durations_and_sizes_are_shown_as_they_can_be_typed) {
    BOOST_TEST(format_duration(5400s) == "1h30m");
    BOOST_TEST(format_duration(1500ms) == "1.5s");
    BOOST_TEST(format_duration(9990ms) == "10s");
    BOOST_TEST(format_duration(3ms) == "3ms");
    BOOST_TEST(format_size(1536 * mebibyte) == "1.5G");
    BOOST_TEST(format_size(1000) == "1000B");
}

BOOST_AUTO_TEST_CASE(an_array_has_ranges_steps_and_a_throttle) {
    const ArraySpec spec = parse_array("1-100,200-300:10,007%8");
    BOOST_TEST((spec.ranges == std::vector<IndexRange>{{1, 100, 1}, {200, 300, 10}, {7, 7, 1}}));
    BOOST_TEST((spec.max_running == 8));
}

BOOST_AUTO_TEST_CASE(bad_arrays_are_refused_with_a_remedy) {
    for (const char* text : {"", "1-", "-3", "a-b", "1,,2", "1:10", "1-5%", "1-3000000000", "1..5"}) {
        CHECK_REFUSES(parse_array(text), "write it like 1-100");
    }
    CHECK_REFUSES(parse_array("10-1"), "write 1-10");
    CHECK_REFUSES(parse_array("1-10:0"), "at least 1");
    CHECK_REFUSES(parse_array("1-10%0"), "%1 or more");
    CHECK_REFUSES(indices_of({.array = {{1, 10}, {10, 20}}}), "index 10 is named twice");
    CHECK_REFUSES(indices_of({.array = {{0, highest_index}}}), "10,000,000");
}

BOOST_AUTO_TEST_CASE(targets_are_jobs_or_tasks) {
    BOOST_TEST(to_string(parse_target("7")) == "7");
    BOOST_TEST(to_string(parse_target("7.0")) == "7.0");
    for (const char* text : {"", "0", "-1", "7.", ".3", "7.-1", "7.3.1", "x"}) {
        CHECK_REFUSES(parse_target(text), "is not a job or a task");
    }
}

BOOST_AUTO_TEST_CASE(a_line_file_reads_the_same_however_it_was_saved) {
    const Lines expected{"a b", "é"};
    for (const std::string& content :
         {"a b\né\n"s, "a b\r\né\r\n"s, "a b\né"s, "a b\ré\r"s, "\xef\xbb\xbf"s + "a b\né\n",
          "\na b\n \t\r\n\né\n\n"s, "\xff\xfe"s + "a\0 \0b\0\r\0\n\0\xe9\0"s,
          "\xfe\xff\0a\0 \0b\0\n\0\xe9"s}) {
        BOOST_TEST(cli::split_lines(content, "f", cli::Comments::keep) == expected, printable(content));
    }
}

BOOST_AUTO_TEST_CASE(a_line_is_otherwise_left_byte_for_byte) {
    BOOST_TEST(cli::split_lines("\xff\xfe x \n# y\n", "f", cli::Comments::keep) ==
               (Lines{"\xff\xfe x ", "# y"}));
    BOOST_TEST(cli::split_lines("#!/bin/sh\n  # no\ntrue # yes\n", "f", cli::Comments::skip) ==
               Lines{"true # yes"});
}

BOOST_AUTO_TEST_CASE(a_bad_line_is_named_by_file_and_number) {
    const std::string longest(limits::argument_bytes, 'x');
    BOOST_TEST(cli::split_lines(longest, "f", cli::Comments::keep).size() == 1U);
    CHECK_REFUSES(cli::split_lines("a\n\nx" + longest, "f", cli::Comments::keep),
                  "f, line 3: it is 131,072 bytes");
    CHECK_REFUSES(cli::split_lines("a\nb\0c"s, "f", cli::Comments::keep), "f, line 2: it holds a NUL");
    CHECK_REFUSES(cli::split_lines("\r\n", "f", cli::Comments::keep), "nothing to run");
}

BOOST_AUTO_TEST_CASE(an_outer_jobs_scratch_directory_is_dropped_but_the_users_own_is_kept) {
    const Environment own{{"TMPDIR", "/t"}, {"SLURM_CONF", "/c"}};
    BOOST_TEST((cli::inheritable(own) == own));
    Environment nested = own;
    nested["SLURM_JOB_ID"] = "1";
    BOOST_TEST((cli::inheritable(nested) == Environment{{"SLURM_CONF", "/c"}}));
}

BOOST_AUTO_TEST_CASE(control_characters_never_reach_the_terminal) {
    BOOST_TEST(printable("é\x1b[2J\n\xff\xc2\x9b") == "é\\x1b[2J\\n\\xff\\xc2\\x9b");
}

BOOST_AUTO_TEST_CASE(progress_shows_rate_and_time_left_within_the_width) {
    const TaskCounts counts{.ready = 4998, .running = 2, .done = 4999, .failed = 1};
    BOOST_TEST(cli::format_progress(counts, 50, 120) ==
               "[############............] 5,000/10,000, 1 failed, 2 running, 50/s, 1m40s left");
    for (int width = 1; width < 100; ++width)
        BOOST_TEST(std::ssize(cli::format_progress(counts, 50, width)) < width);
}

BOOST_AUTO_TEST_SUITE_END()
