#include "workflow/dag/node_commands.hpp"

#include <algorithm>
#include <limits>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/formats/condor_syntax.hpp"
#include "workflow/dag/script_macros.hpp"

namespace htcgrid::workflow {
namespace {

using NodeEdit = std::function<void(DagNode&)>;

constexpr int any_number = std::numeric_limits<int>::max();

int exit_value(WordReader& words) {
    return words.number("an exit status", -any_number, any_number);
}

NodeCommand read_vars(WordReader& words, const SourceLocation& location, Warnings& warnings) {
    std::string node = words.next("a node's name");
    const bool appends = words.take("append");
    if (!appends) words.take("prepend");
    std::vector<std::pair<std::string, std::string>> pairs{words.assignment()};
    while (!words.empty() && !words.rest().starts_with('#')) pairs.push_back(words.assignment());
    const auto edit = [=, &warnings](DagNode& target) {
        auto& prepended = *target.node.mutable_prepended();
        auto& appended = *target.node.mutable_appended();
        for (const auto& [name, value] : pairs) {
            const auto is_it = [key = lower_case(name)](const wire::Variable& old) {
                return lower_case(old.name()) == key;
            };
            // In DAGMan a later line changes a variable's value, but not whether it is appended.
            if (appends && std::ranges::any_of(prepended, is_it))
                warnings.add(
                    location,
                    fmt::format("{} is appended here, though HTCondor would go on prepending it", name));
            auto& list = appends || std::ranges::any_of(appended, is_it) ? appended : prepended;
            const auto earlier = std::ranges::find_if(list, is_it);
            wire::Variable& variable = earlier == list.end() ? *list.Add() : *earlier;
            variable.set_name(name);
            variable.set_value(replace_all(value, "$(JOB)", target.node.name()));
        }
    };
    return {std::move(node), edit};
}

ExitRules& exit_rules_of(DagNode& node) {
    return node.exit_rules ? *node.exit_rules : node.exit_rules.emplace();
}

NodeEdit read_retry(WordReader& words) {
    const int retries = std::min(words.number("the number of retries", 0, any_number), limits::retries);
    const auto unless = words.take("unless-exit") ? std::optional{exit_value(words)} : std::nullopt;
    return [=](DagNode& target) {
        target.retries = retries;
        if (unless) exit_rules_of(target).no_retry_on = unless;
    };
}

NodeEdit read_abort(WordReader& words) {
    const int value = exit_value(words);
    const int result = words.take("return") ? words.number("the value to return", 0, 255) : value;
    return [=](DagNode& target) {
        exit_rules_of(target).abort_on = value;
        exit_rules_of(target).abort_result = result;
    };
}

NodeCommand read_script(WordReader& words, const SourceLocation& location, Warnings& warnings) {
    wire::Node::Script script;
    if (words.take("defer")) {
        script.set_defer_status(exit_value(words));
        script.set_defer_seconds(words.number("the seconds to defer it", 0, any_number));
    }
    if (words.take("debug")) {
        words.next("a file");
        words.next("STDOUT, STDERR or ALL");
        warnings.add(location, "SCRIPT DEBUG has no effect here: 'htcgrid cat' has a script's output");
    }
    const std::string kind = lower_case(words.next("PRE or POST"));
    if (kind != "pre" && kind != "post" && kind != "hold")
        refuse("a script is PRE or POST, and not {}", quote(kind));
    if (kind == "hold") warnings.add(location, "SCRIPT HOLD has no effect here: a job that cannot run fails");
    std::string node = words.next("a node's name");
    script.add_words(words.next("the script"));
    for (const std::string& word : condor::split_at_any(words.rest(), condor::blanks)) script.add_words(word);
    if (kind != "hold") check_script_macros(script, kind == "post");
    words = WordReader{""};
    return {std::move(node), [=](DagNode& target) {
                if (kind != "hold")
                    *(kind == "pre" ? target.node.mutable_pre() : target.node.mutable_post()) = script;
            }};
}

}  // namespace

std::string category_name(const std::string& prefix, const std::string& name) {
    return name.starts_with('+') ? name : prefix + name;
}

std::optional<NodeCommand> parse_node_command(const std::string& keyword, WordReader& words,
                                              const std::string& prefix, const SourceLocation& location,
                                              Warnings& warnings) {
    if (keyword == "script") return read_script(words, location, warnings);
    if (keyword == "vars") return read_vars(words, location, warnings);
    static const std::map<std::string, NodeEdit (*)(WordReader&, const std::string&)> readers{
        {"retry", [](WordReader& rest, const std::string&) { return read_retry(rest); }},
        {"abort_dag_on", [](WordReader& rest, const std::string&) { return read_abort(rest); }},
        {"done",
         [](WordReader&, const std::string&) -> NodeEdit {
             return [](DagNode& target) { target.role = DagNode::Role::done; };
         }},
        {"pre_skip",
         [](WordReader& rest, const std::string&) -> NodeEdit {
             return [value = exit_value(rest)](DagNode& target) { target.node.set_pre_skip(value); };
         }},
        {"priority",
         [](WordReader& rest, const std::string&) -> NodeEdit {
             return [value = rest.number("a priority", -any_number, any_number)](DagNode& target) {
                 target.priority = value;
             };
         }},
        {"category",
         [](WordReader& rest, const std::string& scope) -> NodeEdit {
             return [name = category_name(scope, rest.next("a category"))](DagNode& target) {
                 target.category = name;
             };
         }},
    };
    const auto reader = readers.find(keyword);
    if (reader == readers.end()) return std::nullopt;
    std::string node = words.next("a node's name");
    return NodeCommand{std::move(node), reader->second(words, prefix)};
}

}  // namespace htcgrid::workflow
