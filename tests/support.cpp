#define BOOST_TEST_MODULE htcgrid
#include "tests/support.hpp"

namespace htcgrid {

boost::test_tools::predicate_result refuses(const std::function<void()>& work, const std::string& words) {
    boost::test_tools::predicate_result result{false};
    try {
        work();
        result.message() << "nothing was thrown";
    } catch (const Error& error) {
        result = std::string{error.what()}.find(words) != std::string::npos;
        result.message() << "the message was: " << error.what();
    }
    return result;
}

}  // namespace htcgrid
