#include "workflow/condor/arithmetic.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string>

#include "libhtcgrid/model/text.hpp"

namespace htcgrid::workflow {
namespace {

struct Number {
    double value = 0;
    bool is_whole = true;  // Two such divide without a remainder.
};

struct Operator {
    std::string_view symbol;
    int strength;
    double (*apply)(double, double);
};

constexpr double truth(bool holds) {
    return holds ? 1 : 0;
}

constexpr auto operators = std::to_array<Operator>({
    {"||", 1, [](double a, double b) { return truth(a != 0 || b != 0); }},
    {"&&", 2, [](double a, double b) { return truth(a != 0 && b != 0); }},
    {"==", 3, [](double a, double b) { return truth(a == b); }},
    {"!=", 3, [](double a, double b) { return truth(a != b); }},
    {"<=", 4, [](double a, double b) { return truth(a <= b); }},
    {">=", 4, [](double a, double b) { return truth(a >= b); }},
    {"<", 4, [](double a, double b) { return truth(a < b); }},
    {">", 4, [](double a, double b) { return truth(a > b); }},
    {"+", 5, [](double a, double b) { return a + b; }},
    {"-", 5, [](double a, double b) { return a - b; }},
    {"*", 6, [](double a, double b) { return a * b; }},
    {"/", 6, [](double a, double b) { return a / b; }},
    {"%", 6, [](double a, double b) { return std::fmod(a, b); }},
});

class Calculator {
public:
    explicit Calculator(std::string_view text) : rest_{text} {}

    std::optional<double> whole() {
        const Number result = expression(1, 0);
        if (!is_sound_ || !trim(rest_).empty() || !std::isfinite(result.value)) return std::nullopt;
        return result.value;
    }

private:
    bool take(std::string_view token) {
        rest_ = trim(rest_);
        if (!rest_.starts_with(token)) return false;
        rest_.remove_prefix(token.size());
        return true;
    }

    Number expression(int least_strength, int depth) {
        Number left = operand(depth);
        while (is_sound_) {
            const auto* const next = std::ranges::find_if(
                operators, [&](const Operator& one) { return trim(rest_).starts_with(one.symbol); });
            if (next == operators.end() || next->strength < least_strength) break;
            take(next->symbol);
            const Number right = expression(next->strength + 1, depth);
            left = {next->apply(left.value, right.value), left.is_whole && right.is_whole};
            if (left.is_whole) left.value = std::trunc(left.value);
        }
        return left;
    }

    Number operand(int depth) {
        constexpr int deepest = 100;
        is_sound_ = is_sound_ && depth < deepest;
        if (!is_sound_) return {};
        if (take("true") || take("yes")) return {1};
        if (take("false") || take("no")) return {0};
        if (take("!")) return {truth(operand(depth + 1).value == 0)};
        Number number;
        if (take("-")) {
            number = operand(depth + 1);
            number.value = -number.value;
        } else if (take("(")) {
            number = expression(1, depth + 1);
            is_sound_ = is_sound_ && take(")");
        } else {
            const auto [end, error] =
                std::from_chars(std::to_address(rest_.begin()), std::to_address(rest_.end()), number.value);
            is_sound_ = error == std::errc{};
            const std::string_view digits = rest_.substr(0, end - rest_.data());
            number.is_whole = digits.find_first_of(".e") == std::string_view::npos;
            rest_.remove_prefix(digits.size());
        }
        return number;
    }

    std::string_view rest_;
    bool is_sound_ = true;
};

}  // namespace

std::optional<double> calculate(std::string_view expression) {
    return Calculator{lower_case(expression)}.whole();
}

}  // namespace htcgrid::workflow
