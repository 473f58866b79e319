// The grammar of Globus's Resource Specification Language:
//
//   spec    = ("&" | "|" | "+") ("(" spec ")")+  |  literal ("=" | "!=" | "<" | "<=" | ">" | ">=") value+
//   value   = "(" value+ ")"  |  simple ("#" simple)*
//   simple  = literal  |  "$" "(" value+ ")"
//   literal = unquoted  |  "..."  |  '...'  |  ^X...X
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gram_adapter/language/gram_error.hpp"

namespace htcgrid::gram::rsl {

struct Position {
    int line = 1;
    int column = 1;
};

[[noreturn]] void refuse_at(Position at, Code code, std::string_view message);

struct Value {
    enum class Kind { literal, variable, joined, list };
    Kind kind = Kind::literal;
    Position at;
    std::string text;             ///< The text of a literal.
    std::vector<Value> children;  ///< The contents of a value of any other kind.
};

/// An operator with its operands, or a relation with its attribute and values.
struct Spec {
    Position at;
    std::string symbol;
    std::vector<Spec> children;
    std::string attribute;
    std::vector<Value> values;
};

/// To Globus a CR is an ordinary character, so a file with Windows line ends needs this conversion first.
/// Text that has no CR outside its quotations is left alone.
[[nodiscard]] std::string with_plain_line_ends(std::string_view text);

/// Throws a GramError with the position of the first mistake.
[[nodiscard]] Spec parse(std::string_view text);

}  // namespace htcgrid::gram::rsl
