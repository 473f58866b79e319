#include "workflow/condor/macros.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/formats/condor_syntax.hpp"
#include "workflow/condor/macro_functions.hpp"
#include "workflow/condor/placeholders.hpp"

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

/// Returns the value of $$(TEXT), which HTCondor works out when it has chosen a machine.
std::string machine_reference(const std::string& text) {
    if (lower_case(text) == "dollardollar") return "$$";
    if (lower_case(text) == "condorscratchdir") return std::string{scratch_mark};
    if (!text.starts_with('[') || !text.ends_with(']'))
        refuse("$$({}) stands for something of the machine that HTCondor picks, and there is none",
               printable(text));
    return apply_or_postpone("$", {text.substr(1, text.size() - 2)});
}

}  // namespace

bool is_macro_name(std::string_view text) {
    return !text.empty() && std::ranges::all_of(text, [](unsigned char letter) {
        return std::isalnum(letter) != 0 || letter == '_' || letter == '.';
    });
}

void Macros::define(std::string_view name, std::string_view value, const SourceLocation* location) {
    const std::string key = name.starts_with('+') ? "my." + lower_case(name.substr(1)) : lower_case(name);
    std::string text = without_self_references(key, value);
    Definition& definition = definitions_[key];
    definition.value = std::move(text);
    definition.location = location;
}

std::string Macros::without_self_references(const std::string& key, std::string_view value) {
    if (value.find('$') == absent || lower_case(value).find("(" + key) == absent) return std::string{value};
    std::string text;
    work_left_ = 16 * limits::command_bytes;
    for (std::size_t dollar = value.find('$'); dollar != absent; dollar = value.find('$')) {
        text += value.substr(0, dollar);
        value.remove_prefix(dollar);
        const auto reference = reference_at(value);
        work_left_ -= reference ? std::ssize(reference->body) : 1;
        const std::string_view function = reference ? reference->function : "";
        const bool is_own = reference && (function.empty() || is_path_function(function)) &&
                            lower_case(reference->body.substr(0, reference->body.find_first_of(":,"))) == key;
        if (!is_own) {
            text += '$';
        } else if (!function.empty()) {
            text += expand_path(function, reference->body, 1);
        } else if (const Definition* const old = look_up(key); old != nullptr && !old->value.empty()) {
            text += old->value;
        } else {
            text += reference->body.substr(std::min(key.size() + 1, reference->body.size()));
        }
        value.remove_prefix(is_own ? reference->size : 1);
        if (work_left_ < 0 || std::ssize(text) > limits::command_bytes)
            refuse("{} grows past the limit of {}", quote(key), format_size(limits::command_bytes));
    }
    return text += value;
}

const Macros::Definition* Macros::find(std::string_view name) {
    const auto found = definitions_.find(lower_case(name));
    if (found == definitions_.end()) return nullptr;
    found->second.is_used = true;
    return &found->second;
}

const Macros::Definition* Macros::look_up(std::string_view name) {
    if (const Definition* const definition = find(name)) return definition;
    const std::string key = lower_case(name);
    if (const auto reason = forbidden_.find(key); reason != forbidden_.end())
        refuse("$({}) cannot be honoured: {}", name, reason->second);
    const auto found = predefined_.find(key);
    if (found == predefined_.end()) return nullptr;
    found->second.is_used = true;
    return &found->second;
}

bool Macros::is_used(const std::string& name) const {
    return std::ranges::any_of(std::array{&definitions_, &predefined_}, [&](const auto* table) {
        const auto found = table->find(name);
        return found != table->end() && found->second.is_used;
    });
}

std::string Macros::expand(std::string_view text) {
    warnings_.clear();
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

/// HTCondor does not recognise a reference whose default has other characters than these.
void Macros::check_default(std::string_view body) {
    const std::size_t colon = body.find(':');
    if (colon != absent && !is_alphanumeric(body.substr(colon), "_./$ ,\\:()"))
        warnings_.insert(
            fmt::format("has the default {}, which works here, though HTCondor would leave the "
                        "whole reference as text",
                        quote(body.substr(colon + 1))));
}

std::optional<std::string> Macros::expand_reference(std::string_view body, int depth) {
    const std::size_t colon = body.find(':');
    const std::string name = expand(body.substr(0, colon), depth);
    if (!is_alphanumeric(name, "_./")) return std::nullopt;
    if (lower_case(name) == "dollar" && colon == absent) return "$";
    check_default(body);
    const Definition* const definition = look_up(name);
    if (definition == nullptr && colon == absent)
        warnings_.insert(fmt::format("has $({}), which is not defined", name));
    if (definition != nullptr && !definition->value.empty()) return expand(definition->value, depth);
    return colon == absent ? "" : expand(body.substr(colon + 1), depth);
}

std::optional<std::string> Macros::expand_variable(std::string_view body, int depth) {
    const std::size_t colon = body.find(':');
    const std::string name = expand(body.substr(0, colon), depth);
    if (!is_alphanumeric(name, "_./")) return std::nullopt;
    check_default(body);
    if (const auto variable = environment_.find(name); variable != environment_.end())
        return expand(variable->second, depth);
    return colon == absent ? "UNDEFINED" : expand(body.substr(colon + 1), depth);
}

std::string Macros::value_or_text(std::string_view text, int depth) {
    const Definition* const definition = look_up(text);
    return definition == nullptr ? std::string{text} : expand(definition->value, depth);
}

std::string Macros::expand_path(std::string_view function, std::string_view body, int depth) {
    const std::size_t comma = function == "BASENAME" ? body.rfind(',') : absent;
    const std::string_view name = body.substr(0, comma);
    if (name != trim(name)) refuse("${}({}) has a blank beside its name", function, printable(body));
    if (body.find("$(") != absent)
        warnings_.insert(
            fmt::format("has a macro within ${}(), which works here, though HTCondor would end "
                        "the function at the first )",
                        function));
    const std::string suffix = comma == absent ? "" : expand(trim(body.substr(comma + 1)), depth);
    return apply_path_function(function, value_or_text(expand(name, depth), depth), suffix, directory_);
}

std::vector<std::string> Macros::arguments_of(std::string_view function, std::string_view body, int depth) {
    const std::string text = expand(body, depth);
    if (function == "INT" || function == "REAL") {
        // The format is all the rest, with its blanks and commas.
        const std::size_t comma = text.find(',');
        std::vector arguments{value_or_text(trim(std::string_view{text}.substr(0, comma)), depth)};
        if (comma != absent) arguments.push_back(text.substr(comma + 1));
        return arguments;
    }
    const auto entries_of = [](const std::string& list) {
        std::vector<std::string> entries;
        for (const std::string_view entry : split(list, ',')) entries.emplace_back(trim(entry));
        return entries;
    };
    std::vector<std::string> arguments = entries_of(text);
    if (function == "SUBSTR") {
        if (look_up(arguments.front()) == nullptr)
            refuse("$SUBSTR takes the name of a macro, and {} is not defined", quote(arguments.front()));
        for (std::string& argument : arguments) argument = value_or_text(argument, depth);
    } else if (function == "CHOICE") {
        const std::string index = value_or_text(arguments.front(), depth);
        arguments.erase(arguments.begin());
        if (arguments.size() == 1) arguments = entries_of(value_or_text(arguments.front(), depth));
        arguments.insert(arguments.begin(), index);
    } else if (function == "RANDOM_CHOICE") {
        const Definition* const list = arguments.size() == 1 ? look_up(arguments.front()) : nullptr;
        arguments =
            list == nullptr ? comma_list(text) : condor::split_at_any(expand(list->value, depth), ", \t\n");
        if (arguments.empty()) refuse("$RANDOM_CHOICE has nothing to choose from");
    }
    return arguments;
}

std::optional<std::string> Macros::call(std::string_view function, std::string_view body, int depth) {
    if (function.empty()) return expand_reference(body, depth);
    if (function == "$") return machine_reference(expand(body, depth));
    if (function == "ENV") return expand_variable(body, depth);
    if (function == "STRING" || function == "EVAL")
        refuse("${} takes ClassAds, and there are none here", function);
    if (is_path_function(function)) return expand_path(function, body, depth);
    if (!is_value_function(function)) return std::nullopt;
    is_random_ = is_random_ || function.starts_with("RANDOM");
    return apply_or_postpone(function, arguments_of(function, body, depth));
}

}  // namespace htcgrid::workflow
