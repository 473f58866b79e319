#include "gram_adapter/language/rsl_syntax.hpp"

#include <fmt/core.h>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::gram::rsl {
namespace {

constexpr std::string_view blanks = " \t\n";
constexpr std::string_view operators = "&|+";
constexpr std::string_view quotes = "\"'^";
constexpr std::string_view specials = " \t\n=!<>()\"'^*$#?~";

class Parser {
public:
    explicit Parser(std::string_view text) : rest_{text} {}

    Spec parse_all() {
        if (const std::size_t nul = rest_.find('\0'); nul != std::string_view::npos) {
            take(nul);
            fail("it holds a NUL byte");
        }
        skip_blanks();
        if (!next_is_one_of(operators)) expected("& and then relations such as (executable=/bin/date)");
        Spec spec = specification(0);
        if (!rest_.empty()) expected("( or the end");
        return spec;
    }

private:
    [[noreturn]] static void fail_at(Position at, std::string_view cause) {
        refuse_at(at, Code::bad_rsl, fmt::format("the RSL cannot be parsed: {}", cause));
    }

    [[noreturn]] void fail(std::string_view cause) const { fail_at(at_, cause); }

    [[noreturn]] void expected(std::string_view what) const {
        if (rest_.empty()) fail(fmt::format("it ends where {} is expected", what));
        const bool may_be_text = next_is_one_of("=!<>*?~&|+");
        fail(fmt::format("{} is expected, and not {}{}", what, quote(rest_.substr(0, 1)),
                         may_be_text ? ", which is text only in quotes" : ""));
    }

    [[nodiscard]] bool next_is_one_of(std::string_view characters) const {
        return !rest_.empty() && characters.find(rest_.front()) != std::string_view::npos;
    }

    [[nodiscard]] bool next_is_unquoted() const {
        return !rest_.empty() && !next_is_one_of(specials) && !next_is_one_of(operators);
    }

    [[nodiscard]] bool next_is_literal() const { return next_is_unquoted() || next_is_one_of(quotes); }

    std::string_view take(std::size_t size) {
        const std::string_view taken = rest_.substr(0, size);
        rest_.remove_prefix(taken.size());
        for (const char character : taken)
            at_ = character == '\n' ? Position{at_.line + 1, 1} : Position{at_.line, at_.column + 1};
        return taken;
    }

    void skip_blanks() {
        for (take(rest_.find_first_not_of(blanks)); rest_.starts_with("(*");
             take(rest_.find_first_not_of(blanks))) {
            const std::size_t end = rest_.find("*)", 2);
            if (end == std::string_view::npos) fail("a comment is never closed");
            take(end + 2);
        }
    }

    bool accept(std::string_view symbol) {
        if (!rest_.starts_with(symbol)) return false;
        take(symbol.size());
        skip_blanks();
        return true;
    }

    void check_depth(int depth) const {
        if (depth > limits::rsl_depth)
            fail(fmt::format("it is nested deeper than the limit of {}", limits::rsl_depth));
    }

    std::string literal() {
        if (next_is_unquoted()) return std::string{take(rest_.find_first_of(specials))};
        const Position start = at_;
        if (rest_.starts_with('^')) take(1);
        const std::string_view delimiter = take(1);
        std::string text;
        for (;;) {
            const std::size_t end = delimiter.empty() ? std::string_view::npos : rest_.find(delimiter);
            if (end == std::string_view::npos) fail_at(start, "a quotation is never closed");
            text += take(end);
            take(1);
            if (!rest_.starts_with(delimiter)) return text;
            text += take(1);
        }
    }

    /// Leaves the blanks that follow the value, since they decide whether the next value is joined to it.
    Value simple(int depth) {
        Value value{.at = at_};
        if (next_is_literal()) {
            value.text = literal();
            return value;
        }
        if (!accept("$")) expected("a value");
        if (!accept("(")) expected("the ( of $(NAME)");
        value.kind = Value::Kind::variable;
        value.children = values(depth + 1);
        if (!rest_.starts_with(')')) expected(")");
        take(1);
        return value;
    }

    Value joined(int depth) {
        Value result{.kind = Value::Kind::joined, .at = at_};
        for (bool continues = true; continues;) {
            const bool is_quoted = next_is_one_of(quotes);
            result.children.push_back(simple(depth));
            continues = !is_quoted && (next_is_unquoted() || rest_.starts_with('$'));
            skip_blanks();
            continues = continues || accept("#");
        }
        if (result.children.size() == 1) return std::move(result.children.front());
        return result;
    }

    std::vector<Value> values(int depth) {
        check_depth(depth);
        std::vector<Value> all;
        do {
            if (const Position start = at_; accept("(")) {
                all.push_back({.kind = Value::Kind::list, .at = start, .children = values(depth + 1)});
                if (!accept(")")) expected(")");
            } else {
                all.push_back(joined(depth));
            }
        } while (next_is_literal() || next_is_one_of("($"));
        return all;
    }

    Spec specification(int depth) {
        check_depth(depth);
        Spec spec{.at = at_};
        if (next_is_one_of(operators)) {
            spec.symbol = take(1);
            skip_blanks();
            while (accept("(")) {
                spec.children.push_back(specification(depth + 1));
                if (!accept(")")) expected(")");
            }
            if (spec.children.empty()) expected("(");
            return spec;
        }
        if (!next_is_literal()) expected("an attribute's name");
        spec.attribute = literal();
        skip_blanks();
        for (const char* const symbol : {"=", "!=", "<=", ">=", "<", ">"}) {
            if (spec.symbol.empty() && accept(symbol)) spec.symbol = symbol;
        }
        if (spec.symbol.empty()) expected("=");
        spec.values = values(depth + 1);
        return spec;
    }

    std::string_view rest_;
    Position at_;
};

}  // namespace

void refuse_at(Position at, Code code, std::string_view message) {
    throw GramError{code, fmt::format("{}, at line {}, column {}", message, at.line, at.column)};
}

std::string with_plain_line_ends(std::string_view text) {
    char quotation = '\0';
    for (const char character : text) {
        if (character == '\r' && quotation == '\0')
            return replace_all(replace_all(text, "\r\n", "\n"), "\r", "\n");
        if (character == quotation) {
            quotation = '\0';
        } else if (quotation == '\0' && (character == '"' || character == '\'')) {
            quotation = character;
        }
    }
    // A quote in a comment may have hidden the line ends from the loop above.
    return text.ends_with("\r\n") || quotation != '\0' ? replace_all(text, "\r\n", "\n") : std::string{text};
}

Spec parse(std::string_view text) {
    return Parser{text}.parse_all();
}

}  // namespace htcgrid::gram::rsl
