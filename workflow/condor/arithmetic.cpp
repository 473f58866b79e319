#include "workflow/condor/arithmetic.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string>

#include "libhtcgrid/base/text.hpp"

namespace htcgrid::workflow {
namespace {

struct Number {
    double value = 0;
    bool is_integer = true;  // Dividing two integers drops the remainder.
};

struct Operator {
    std::string_view symbol;
    int precedence;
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

    std::optional<double> evaluate() {
        const Number result = expression(1, 0);
        if (!is_valid_ || !trim(rest_).empty() || !std::isfinite(result.value)) return std::nullopt;
        return result.value;
    }

private:
    bool take(std::string_view token) {
        rest_ = trim(rest_);
        if (!rest_.starts_with(token)) return false;
        rest_.remove_prefix(token.size());
        return true;
    }

    Number expression(int min_precedence, int depth) {
        Number left = operand(depth);
        while (is_valid_) {
            const auto* const next = std::ranges::find_if(
                operators, [&](const Operator& one) { return trim(rest_).starts_with(one.symbol); });
            if (next == operators.end() || next->precedence < min_precedence) break;
            take(next->symbol);
            const Number right = expression(next->precedence + 1, depth);
            left = {next->apply(left.value, right.value), left.is_integer && right.is_integer};
            if (left.is_integer) left.value = std::trunc(left.value);
        }
        return left;
    }

    Number operand(int depth) {
        constexpr int max_depth = 100;
        is_valid_ = is_valid_ && depth < max_depth;
        if (!is_valid_) return {};
        if (take("true") || take("yes")) return {1};
        if (take("false") || take("no")) return {0};
        if (take("!")) return {truth(operand(depth + 1).value == 0)};
        Number number;
        if (take("-")) {
            number = operand(depth + 1);
            number.value = -number.value;
        } else if (take("(")) {
            number = expression(1, depth + 1);
            is_valid_ = is_valid_ && take(")");
        } else {
            const auto [end, error] =
                std::from_chars(std::to_address(rest_.begin()), std::to_address(rest_.end()), number.value);
            is_valid_ = error == std::errc{};
            const std::string_view digits = rest_.substr(0, end - rest_.data());
            number.is_integer = digits.find_first_of(".e") == std::string_view::npos;
            rest_.remove_prefix(digits.size());
        }
        return number;
    }

    std::string_view rest_;
    bool is_valid_ = true;
};

}  // namespace

std::optional<double> calculate(std::string_view expression) {
    return Calculator{lower_case(expression)}.evaluate();
}

}  // namespace htcgrid::workflow
