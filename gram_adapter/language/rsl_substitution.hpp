// Replaces the variables of RSL, which rsl_substitution defines and $(NAME) uses.
#pragma once

#include <map>

#include "gram_adapter/language/rsl_syntax.hpp"

namespace htcgrid::gram::rsl {

using Definitions = std::map<std::string, std::string, std::less<>>;

[[nodiscard]] bool is_list(const Value& value);
/// Whether there are `min` to `max` values, and no list among them.
[[nodiscard]] bool is_flat(const std::vector<Value>& values, std::size_t min, std::size_t max);

class Substitution {
public:
    explicit Substitution(Definitions variables) : variables_{std::move(variables)} {}

    /// The result has only literals and lists.
    std::vector<Value> apply(const std::vector<Value>& values);
    void define(const Value& pair);

private:
    std::string text_of(const Value& value);
    std::string look_up(const Value& variable);

    Definitions variables_;
    std::int64_t expanded_ = 0;
};

}  // namespace htcgrid::gram::rsl
