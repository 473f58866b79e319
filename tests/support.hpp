#pragma once

#include <functional>
#include <ostream>
#include <string>

#include <boost/test/unit_test.hpp>

#include "libhtcgrid/base/names.hpp"

namespace htcgrid {

template <Named Enum>
std::ostream& operator<<(std::ostream& out, Enum value) {
    return out << name_of(value);
}

/// Passes if `work` throws an Error whose message has these words.
boost::test_tools::predicate_result refuses(const std::function<void()>& work, const std::string& words);

}  // namespace htcgrid

#define CHECK_REFUSES(expression, words) BOOST_TEST(refuses([&] { static_cast<void>(expression); }, words))
