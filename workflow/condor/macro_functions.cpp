#include <algorithm>
#include <random>

#include <fmt/printf.h>

#include "libhtcgrid/base/text.hpp"
#include "workflow/condor/arithmetic.hpp"
#include "workflow/condor/macros.hpp"

namespace htcgrid::workflow {
namespace {

using Arguments = std::vector<std::string>;

double real_at(const Arguments& arguments, std::size_t position) {
    if (position >= arguments.size()) refuse("a macro function lacks an argument");
    const auto value = calculate(arguments[position]);
    constexpr double largest = 1e18;
    if (!value || std::abs(*value) > largest) refuse("{} is not a number", quote(arguments[position]));
    return *value;
}

std::int64_t integer_at(const Arguments& arguments, std::size_t position) {
    return static_cast<std::int64_t>(real_at(arguments, position));
}

template <class Value>
std::string format_number(const Arguments& arguments, const char* usual_format, Value value) {
    const std::string format = arguments.size() > 1 ? arguments[1] : usual_format;
    const auto is_long_number = [](char a, char b, char c) {
        return std::isdigit(a) != 0 && std::isdigit(b) != 0 && std::isdigit(c) != 0;
    };
    try {
        for (std::size_t at = 2; at < format.size(); ++at) {
            if (is_long_number(format[at - 2], format[at - 1], format[at]))
                throw fmt::format_error{"too wide"};
        }
        return fmt::sprintf(format, value);
    } catch (const fmt::format_error&) {
        refuse("{} is not a format for this number, such as {}", quote(format), usual_format);
    }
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

/// The letters choose the directory (p), its last component (d), the name (n) and the extension (x).
std::string select_from_path(std::string_view letters, std::string text) {
    const auto has = [&](char letter) { return letters.find(letter) != std::string_view::npos; };
    if (text.size() > 1 && text.starts_with('"') && text.ends_with('"'))
        text = text.substr(1, text.size() - 2);
    const fs::path path = has('f') ? fs::absolute(text) : fs::path{text};
    std::string result = letters.find_first_of("pdnx") == std::string_view::npos ? path.native() : "";
    if (has('p') && path.has_parent_path()) result = path.parent_path() / "";
    if (has('d') && path.has_parent_path()) result = path.parent_path().filename() / "";
    if (has('n')) result += path.stem();
    if (has('x')) result += path.extension();
    if (has('b') && result.ends_with('/')) result.pop_back();
    if (has('b') && !has('n') && result.starts_with('.') && has('x')) result.erase(0, 1);
    return has('q') ? fmt::format("{0}{1}{0}", has('a') ? '\'' : '"', result) : result;
}

}  // namespace

std::optional<std::string> apply_function(std::string_view function, std::vector<std::string> arguments) {
    if (function == "INT") return format_number(arguments, "%d", integer_at(arguments, 0));
    if (function == "REAL") return format_number(arguments, "%.16G", real_at(arguments, 0));
    if (function == "SUBSTR") return substring(arguments);
    if (function == "CHOICE") return choice(arguments);
    if (function == "RANDOM_CHOICE") return arguments[random_up_to(std::ssize(arguments) - 1)];
    if (function == "RANDOM_INTEGER") return random_integer(arguments);
    if (function == "BASENAME") return select_from_path("nx", arguments.front());
    if (function == "DIRNAME") return select_from_path("p", arguments.front());
    if (function == "STRING" || function == "EVAL")
        refuse("${} takes ClassAds, and there are none here", function);
    if (function.starts_with('F') && lower_case(function.substr(1)) == function.substr(1))
        return select_from_path(function.substr(1), arguments.front());
    return std::nullopt;
}

}  // namespace htcgrid::workflow
