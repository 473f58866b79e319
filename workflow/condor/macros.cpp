#include "workflow/condor/macros.hpp"

#include <algorithm>
#include <cctype>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "workflow/condor/arithmetic.hpp"

namespace htcgrid::workflow {
namespace {

constexpr std::size_t absent = std::string_view::npos;

/// $FUNCTION(BODY), where the function may be empty, or a second $.
struct Reference {
    std::string_view function;
    std::string_view body;
    std::size_t size = 0;
};

std::optional<Reference> reference_at(std::string_view text) {
    const std::size_t open =
        text.starts_with("$$") ? 2 : text.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_abdfnpquwx", 1);
    if (open >= text.size() || text[open] != '(') return std::nullopt;
    int depth = 0;
    for (std::size_t at = open; at < text.size(); ++at) {
        if (text[at] == '(') ++depth;
        if (text[at] == ')' && --depth == 0)
            return Reference{text.substr(1, open - 1), text.substr(open + 1, at - open - 1), at + 1};
    }
    refuse("the parenthesis in {} is never closed", quote(text));
}

}  // namespace

bool is_macro_name(std::string_view text) {
    return !text.empty() && std::ranges::all_of(text, [](unsigned char letter) {
        return std::isalnum(letter) != 0 || letter == '_' || letter == '.';
    });
}

void Macros::define(std::string_view name, std::string_view value, const SourceLocation* location) {
    const std::string key = name.starts_with('+') ? "my." + lower_case(name.substr(1)) : lower_case(name);
    Definition& definition = definitions_[key];
    std::string text;
    if (value.find('$') != absent) {
        const std::string own = fmt::format("$({})", key);
        const std::string lowered = lower_case(value);
        std::size_t from = 0;
        for (std::size_t at = lowered.find(own); at != absent; at = lowered.find(own, from)) {
            text.append(value.substr(from, at - from)).append(definition.value);
            if (std::ssize(text) > limits::command_bytes)
                refuse("{} grows past the limit of {}", quote(name), format_size(limits::command_bytes));
            from = at + own.size();
        }
        value.remove_prefix(from);
    }
    definition.value = text.append(value);
    definition.location = location;
}

const Macros::Definition* Macros::find(std::string_view name) {
    const auto found = definitions_.find(lower_case(name));
    if (found == definitions_.end()) return nullptr;
    found->second.is_used = true;
    return &found->second;
}

std::string Macros::expand(std::string_view text) {
    undefined_.clear();
    work_left_ = 16 * limits::command_bytes;
    return expand(text, 0);
}

std::string Macros::expand(std::string_view text, int depth) {
    if (depth > limits::workflow_depth)
        refuse("macros are nested deeper than the limit of {}: does one refer to itself?",
               limits::workflow_depth);
    std::string expanded;
    for (std::size_t dollar = text.find('$'); dollar != absent; dollar = text.find('$')) {
        expanded += text.substr(0, dollar);
        text.remove_prefix(dollar);
        const auto reference = reference_at(text);
        const auto value = reference ? call(reference->function, reference->body, depth + 1) : std::nullopt;
        expanded += value.value_or("$");
        text.remove_prefix(value && reference ? reference->size : 1);
        constexpr std::int64_t cost_of_a_call = 100;
        work_left_ -=
            cost_of_a_call + (reference ? std::ssize(reference->body) : 0) + (value ? std::ssize(*value) : 0);
        if (work_left_ < 0 || std::ssize(expanded) > limits::command_bytes)
            fail(ErrorKind::too_large, "macros expand past the limit of {}",
                 format_size(limits::command_bytes));
    }
    return expanded += text;
}

std::optional<std::string> Macros::expand_reference(std::string_view body, int depth) {
    const std::size_t colon = body.find(':');
    const std::string name = expand(body.substr(0, colon), depth);
    if (!is_macro_name(name)) return std::nullopt;
    if (lower_case(name) == "dollar") return "$";
    const Definition* const definition = find(name);
    if (definition == nullptr && colon == absent) undefined_.insert(name);
    if (definition != nullptr && !definition->value.empty()) return expand(definition->value, depth);
    return colon == absent ? "" : expand(body.substr(colon + 1), depth);
}

std::optional<std::string> Macros::call(std::string_view function, std::string_view body, int depth) {
    if (function.empty()) return expand_reference(body, depth);
    const std::string text = expand(body, depth);
    if (function == "$") {
        const bool is_expression = text.starts_with('[') && text.ends_with(']');
        const auto value =
            is_expression ? calculate(std::string_view{text}.substr(1, text.size() - 2)) : std::nullopt;
        if (!value)
            refuse("$$({}) stands for something of the machine that HTCondor picks, and there is none",
                   printable(text));
        return fmt::format("{}", *value);
    }
    if (function == "ENV") {
        const std::size_t colon = text.find(':');
        const auto variable = environment_.find(text.substr(0, colon));
        if (variable != environment_.end()) return variable->second;
        return colon == absent ? "UNDEFINED" : text.substr(colon + 1);
    }
    std::vector<std::string> arguments;
    for (const std::string_view argument : split(text, ',')) arguments.emplace_back(trim(argument));
    const auto look_up = [&](std::string& name) {
        if (const Definition* const definition = find(name)) name = expand(definition->value, depth);
    };
    if (!function.starts_with("RANDOM")) look_up(arguments.front());
    if (function == "CHOICE" && arguments.size() == 2) {
        look_up(arguments.back());
        const std::vector<std::string> choices = comma_list(arguments.back());
        arguments.pop_back();
        arguments.insert(arguments.end(), choices.begin(), choices.end());
    }
    return apply_function(function, std::move(arguments));
}

}  // namespace htcgrid::workflow
