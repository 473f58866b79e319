#include "workflow/condor/macro_functions.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include <fmt/printf.h>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "workflow/condor/arithmetic.hpp"

namespace htcgrid::workflow {
namespace {

using Arguments = std::vector<std::string>;

NumericValue number_at(const Arguments& arguments, std::size_t position) {
    if (position >= arguments.size()) refuse("a macro function lacks an argument");
    const auto value = evaluate_arithmetic(arguments[position]);
    if (!value)
        refuse("{} is not a number: only numbers and operators can be worked out here",
               quote(arguments[position]));
    return *value;
}

std::int64_t integer_at(const Arguments& arguments, std::size_t position) {
    const NumericValue value = number_at(arguments, position);
    constexpr double largest = 4e18;  // The sum or difference of two such integers does not overflow.
    if (std::abs(as_real(value)) > largest) refuse("{} is too large", quote(arguments[position]));
    return std::visit([](auto number) { return static_cast<std::int64_t>(number); }, value);
}

/// Whether the format has one conversion, which is one of these, with a width and precision below 100.
bool is_number_format(const std::string& format, std::string_view conversions) {
    const std::string rest = replace_all(format, "%%", "");
    const std::size_t start = rest.find('%');
    if (start == std::string::npos || start != rest.rfind('%')) return false;
    const std::size_t end = rest.find_first_not_of("-+ #.l0123456789", start + 1);
    if (end == std::string::npos || conversions.find(rest[end]) == std::string_view::npos) return false;
    int digits = 0;
    return std::ranges::all_of(rest.substr(start, end - start), [&](char letter) {
        digits = std::isdigit(letter) == 0 ? 0 : digits + (digits > 0 || letter != '0' ? 1 : 0);
        return digits < 3;
    });
}

template <class Value>
std::string format_number(const Arguments& arguments, const char* usual_format, Value value) {
    const std::string format = arguments.size() > 1 ? arguments[1] : usual_format;
    try {
        if (!is_number_format(format, std::integral<Value> ? "diouxX" : "eEfFgG"))
            throw fmt::format_error{"unsuitable"};
        return fmt::sprintf(format, value);
    } catch (const fmt::format_error&) {
        refuse("{} is not a format for this number, such as {}", quote(format), usual_format);
    }
}

std::string real_number(const Arguments& arguments) {
    const std::string text = format_number(arguments, "%.16G", as_real(number_at(arguments, 0)));
    return arguments.size() > 1 && text.find('.') == std::string::npos ? text + ".0" : text;
}

/// Writes the result of $$([...]) as a ClassAd writes a value of its type.
std::string classad_value(const Arguments& arguments) {
    const NumericValue value = number_at(arguments, 0);
    if (!std::holds_alternative<double>(value))
        return std::visit([](auto number) { return fmt::format("{}", number); }, value);
    return as_real(value) == 0 ? "0.0" : fmt::sprintf("%.15E", as_real(value));
}

std::string substring(const Arguments& arguments) {
    const std::int64_t size = std::ssize(arguments.front());
    const auto from_either_end = [&](std::int64_t offset) {
        return std::clamp<std::int64_t>(offset < 0 ? size + offset : offset, 0, size);
    };
    const std::int64_t start = from_either_end(integer_at(arguments, 1));
    const std::int64_t length = arguments.size() > 2 ? integer_at(arguments, 2) : size;
    const std::int64_t end = from_either_end(length < 0 ? length : start + length);
    return arguments.front().substr(start, std::max<std::int64_t>(end - start, 0));
}

std::string choice(const Arguments& arguments) {
    const std::int64_t position = integer_at(arguments, 0);
    if (position < 0 || position + 1 >= std::ssize(arguments)) refuse("$CHOICE has no entry {}", position);
    return arguments[position + 1];
}

std::int64_t random_up_to(std::int64_t most) {
    std::random_device source;
    return std::uniform_int_distribution<std::int64_t>{0, most}(source);
}

std::string random_integer(const Arguments& arguments) {
    const std::int64_t least = integer_at(arguments, 0);
    const std::int64_t most = integer_at(arguments, 1);
    const std::int64_t step = arguments.size() > 2 ? integer_at(arguments, 2) : 1;
    if (step < 1 || most < least) refuse("$RANDOM_INTEGER takes the least, the most and perhaps a step");
    return std::to_string(least + step * random_up_to((most - least) / step));
}

using ValueFunction = std::string (*)(const Arguments&);

constexpr auto value_functions = std::to_array<std::pair<std::string_view, ValueFunction>>({
    {"$", classad_value},
    {"INT", [](const Arguments& given) { return format_number(given, "%d", integer_at(given, 0)); }},
    {"REAL", real_number},
    {"SUBSTR", substring},
    {"CHOICE", choice},
    {"RANDOM_CHOICE", [](const Arguments& given) { return given[random_up_to(std::ssize(given) - 1)]; }},
    {"RANDOM_INTEGER", random_integer},
});

ValueFunction find_value_function(std::string_view name) {
    for (const auto& [known, function] : value_functions) {
        if (known == name) return function;
    }
    return nullptr;
}

}  // namespace

bool is_value_function(std::string_view function) {
    return find_value_function(function) != nullptr;
}

std::string apply_function(std::string_view function, const std::vector<std::string>& arguments) {
    return find_value_function(function)(arguments);
}

}  // namespace htcgrid::workflow
