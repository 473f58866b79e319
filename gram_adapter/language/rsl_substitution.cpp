#include "gram_adapter/language/rsl_substitution.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::gram::rsl {

bool is_list(const Value& value) {
    return value.kind == Value::Kind::list;
}

bool is_flat(const std::vector<Value>& values, std::size_t min, std::size_t max) {
    return values.size() >= min && values.size() <= max && std::ranges::none_of(values, is_list);
}

std::vector<Value> Substitution::apply(const std::vector<Value>& values) {
    std::vector<Value> plain;
    plain.reserve(values.size());
    for (const Value& value : values) {
        plain.push_back(is_list(value)
                            ? Value{.kind = value.kind, .at = value.at, .children = apply(value.children)}
                            : Value{.at = value.at, .text = text_of(value)});
    }
    return plain;
}

void Substitution::define(const Value& pair) {
    if (!is_list(pair) || !is_flat(pair.children, 2, 2))
        refuse_at(pair.at, Code::substitution_failed, "rsl_substitution takes pairs such as (NAME value)");
    variables_.insert_or_assign(text_of(pair.children.front()), text_of(pair.children.back()));
}

std::string Substitution::text_of(const Value& value) {
    if (value.kind == Value::Kind::literal) return value.text;
    if (value.kind == Value::Kind::variable) return look_up(value);
    std::string text;
    for (const Value& child : value.children) text += text_of(child);
    return text;
}

std::string Substitution::look_up(const Value& variable) {
    if (!is_flat(variable.children, 1, 1))
        refuse_at(variable.at, Code::substitution_failed, "a variable is written $(NAME), with no default");
    const std::string name = text_of(variable.children.front());
    const auto found = variables_.find(name);
    if (found == variables_.end())
        refuse_at(variable.at, Code::substitution_failed,
                  fmt::format("the variable {} is not defined", quote(name)));
    expanded_ += std::ssize(found->second);
    if (expanded_ > limits::rsl_expansion_bytes) {
        refuse_at(
            variable.at, Code::substitution_failed,
            "the variables expand to more than the limit of " + format_size(limits::rsl_expansion_bytes));
    }
    return found->second;
}

}  // namespace htcgrid::gram::rsl
