#include "workflow/condor/arithmetic.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <string>

#include "libhtcgrid/base/text.hpp"

namespace htcgrid::workflow {
namespace {

using MaybeValue = std::optional<NumericValue>;

struct Operator {
    std::string_view symbol;
    int precedence;
};

constexpr auto operators = std::to_array<Operator>({{"||", 1},
                                                    {"&&", 2},
                                                    {"==", 3},
                                                    {"!=", 3},
                                                    {"<=", 4},
                                                    {">=", 4},
                                                    {"<", 4},
                                                    {">", 4},
                                                    {"+", 5},
                                                    {"-", 5},
                                                    {"*", 6},
                                                    {"/", 6},
                                                    {"%", 6}});

template <class Number>
MaybeValue apply_logic(std::string_view symbol, Number a, Number b) {
    if (symbol == "||") return a != 0 || b != 0;
    if (symbol == "&&") return a != 0 && b != 0;
    if (symbol == "==") return a == b;
    if (symbol == "!=") return a != b;
    if (symbol == "<=") return a <= b;
    if (symbol == ">=") return a >= b;
    if (symbol == "<") return a < b;
    if (symbol == ">") return a > b;
    return std::nullopt;
}

/// Integers are kept apart from reals, since a seed such as 2^53 + 1 has no exact double.
MaybeValue apply_to_integers(std::string_view symbol, std::int64_t a, std::int64_t b) {
    std::int64_t result = 0;
    if (symbol == "+") return __builtin_add_overflow(a, b, &result) ? MaybeValue{} : result;
    if (symbol == "-") return __builtin_sub_overflow(a, b, &result) ? MaybeValue{} : result;
    if (symbol == "*") return __builtin_mul_overflow(a, b, &result) ? MaybeValue{} : result;
    if (symbol != "/" && symbol != "%") return apply_logic(symbol, a, b);
    if (b == 0 || a == std::numeric_limits<std::int64_t>::min()) return std::nullopt;
    return symbol == "/" ? a / b : a % b;
}

MaybeValue apply_to_reals(std::string_view symbol, double a, double b) {
    if (symbol == "+") return a + b;
    if (symbol == "-") return a - b;
    if (symbol == "*") return a * b;
    if (symbol == "/") return b == 0 ? MaybeValue{} : a / b;
    if (symbol == "%") return b == 0 ? MaybeValue{} : std::fmod(a, b);
    return apply_logic(symbol, a, b);
}

MaybeValue apply_operator(std::string_view symbol, const MaybeValue& a, const MaybeValue& b) {
    if (!a || !b) return std::nullopt;
    if (std::holds_alternative<double>(*a) || std::holds_alternative<double>(*b))
        return apply_to_reals(symbol, as_real(*a), as_real(*b));
    const auto as_integer = [](auto value) { return static_cast<std::int64_t>(value); };
    return apply_to_integers(symbol, std::visit(as_integer, *a), std::visit(as_integer, *b));
}

class Calculator {
public:
    explicit Calculator(std::string_view text) : rest_{text} {}

    MaybeValue evaluate() {
        const MaybeValue result = expression(1, 0);
        return result && trim(rest_).empty() && std::isfinite(as_real(*result)) ? result : std::nullopt;
    }

private:
    bool take(std::string_view token) {
        rest_ = trim(rest_);
        if (!rest_.starts_with(token)) return false;
        rest_.remove_prefix(token.size());
        return true;
    }

    MaybeValue expression(int min_precedence, int depth) {
        MaybeValue left = operand(depth);
        while (left) {
            const auto* const next = std::ranges::find_if(
                operators, [&](const Operator& one) { return trim(rest_).starts_with(one.symbol); });
            if (next == operators.end() || next->precedence < min_precedence) break;
            take(next->symbol);
            left = apply_operator(next->symbol, left, expression(next->precedence + 1, depth));
        }
        return left;
    }

    MaybeValue operand(int depth) {
        constexpr int max_depth = 100;
        if (depth >= max_depth) return std::nullopt;
        if (take("true") || take("yes")) return true;
        if (take("false") || take("no")) return false;
        if (take("!")) return apply_operator("==", operand(depth + 1), std::int64_t{0});
        if (take("-")) return apply_operator("*", operand(depth + 1), std::int64_t{-1});
        if (take("+")) return operand(depth + 1);
        if (!take("(")) return literal();
        const MaybeValue inside = expression(1, depth + 1);
        return take(")") ? inside : std::nullopt;
    }

    MaybeValue literal() {
        double real = 0;
        const auto [end, error] =
            std::from_chars(std::to_address(rest_.begin()), std::to_address(rest_.end()), real);
        if (error != std::errc{}) return std::nullopt;
        const std::string_view digits = rest_.substr(0, end - rest_.data());
        rest_.remove_prefix(digits.size());
        if (digits.find_first_of(".e") != std::string_view::npos) return real;
        const auto integer = to_integer<std::int64_t>(digits);
        return integer ? MaybeValue{*integer} : std::nullopt;
    }

    std::string_view rest_;
};

}  // namespace

double as_real(const NumericValue& value) {
    return std::visit([](auto number) { return static_cast<double>(number); }, value);
}

std::optional<NumericValue> evaluate_arithmetic(std::string_view expression) {
    return Calculator{lower_case(expression)}.evaluate();
}

std::optional<double> calculate(std::string_view expression) {
    const auto value = evaluate_arithmetic(expression);
    return value ? std::optional{as_real(*value)} : std::nullopt;
}

}  // namespace htcgrid::workflow
