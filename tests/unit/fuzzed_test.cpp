// The fuzzers' seeds, and every input that they have found a fault with.
#include "libhtcgrid/base/files.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support.hpp"

using namespace htcgrid;

BOOST_AUTO_TEST_SUITE(fuzzed)

BOOST_AUTO_TEST_CASE(every_input_and_each_of_its_beginnings_gets_a_sound_answer) {
    int count = 0;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator{FUZZ_INPUTS}) {
        if (entry.is_directory()) continue;
        const std::string input = read_file(entry, 1 << 20);
        const std::string target = entry.path().parent_path().filename();
        BOOST_TEST_CONTEXT(entry.path()) {
            for (std::size_t size = 0; size <= input.size(); ++size)
                BOOST_CHECK_NO_THROW(fuzz::run(target, input.substr(0, size)));
        }
        ++count;
    }
    BOOST_TEST(count >= 8);
}

BOOST_AUTO_TEST_SUITE_END()
