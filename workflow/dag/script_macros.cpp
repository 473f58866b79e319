#include "workflow/dag/script_macros.hpp"

#include <algorithm>

#include "libhtcgrid/base/text.hpp"

namespace htcgrid::workflow {
namespace {

using ScriptMacros = std::map<std::string, std::string>;

constexpr std::string_view node_count_macro = "$node_count";

ScriptMacros macros_of_any_script(const wire::Node& node, const StartupValues& startup, int max_retries) {
    return {{"$job", node.name()},
            {"$node", node.name()},
            {"$retry", std::to_string(startup.retry)},
            {"$max_retries", std::to_string(max_retries)},
            {"$dagid", std::to_string(startup.workflow)},
            {"$dag_status", std::to_string(startup.dag_status)},
            {"$failed_count", std::to_string(startup.failed_count)}};
}

ScriptMacros macros_of_post_script(const wire::Node& node, const StartupValues& startup,
                                   const JobsOutcome& outcome) {
    const bool has_ended_itself = outcome.result > never_ran;
    // DAGMan records an exit code of -1 for a job that a signal has ended.
    const std::string code = has_ended_itself ? std::to_string(std::max(outcome.result, -1)) : "";
    return {{"$return", std::to_string(outcome.result)},
            {"$success", outcome.result == 0 ? "True" : "False"},
            {"$pre_script_return", node.has_pre() ? "0" : "-1"},
            {"$clusterid", std::to_string(startup.cluster)},
            {"$jobid", fmt::format("{}.{}", startup.cluster, outcome.count - 1)},
            {"$job_count", std::to_string(outcome.result == never_ran ? 0 : outcome.count)},
            {"$job_abort_count", outcome.result == was_removed ? "1" : "0"},
            {"$exit_codes", code},
            {"$exit_code_list", code},
            {"$exit_code_counts", has_ended_itself ? code + ":1" : ""}};
}

}  // namespace

void check_script_macros(const wire::Node::Script& script, bool is_post) {
    for (const std::string& word : script.words()) {
        const std::string name = lower_case(word);
        if (!name.starts_with('$') || name == node_count_macro) continue;
        if (macros_of_any_script({}, {}, 0).contains(name)) continue;
        if (name == "$done_count" || name == "$queued_count" || name == "$futile_count")
            refuse("{} cannot be honoured", word,
                   Remedy{"let the script ask 'htcgrid status $HTCGRID_JOB_ID'"});
        if (!macros_of_post_script({}, {}, {}).contains(name))
            refuse("DAGMan has no macro {}, and no shell reads a script's arguments", quote(word));
        if (!is_post) refuse("{} has a value only in a POST script", word);
    }
}

void check_macros_for_many_jobs(const wire::Node::Script& post, bool is_count_fixed) {
    for (const std::string& word : post.words()) {
        const std::string name = lower_case(word);
        if (name.starts_with("$exit_code") || name == "$job_abort_count")
            refuse("{} cannot be honoured for a node that may have several jobs", word,
                   Remedy{"use $RETURN or $SUCCESS"});
        if (name == "$job_count" && !is_count_fixed)
            refuse("{} cannot be honoured if the items come from outside the submit file", word,
                   Remedy{"let the script count them"});
    }
}

bool needs_job_count(const wire::Node::Script& script) {
    return std::ranges::any_of(script.words(), [](const std::string& word) {
        return lower_case(word) == "$job_count" || lower_case(word) == "$jobid";
    });
}

void fill_in_node_count(wire::Node& node, std::int64_t count) {
    const auto fill = [&](wire::Node::Script& script) {
        for (std::string& word : *script.mutable_words()) {
            if (lower_case(word) == node_count_macro) word = std::to_string(count);
        }
    };
    if (node.has_pre()) fill(*node.mutable_pre());
    if (node.has_post()) fill(*node.mutable_post());
}

std::vector<std::string> script_words(const wire::Node& node, const StartupValues& startup, int max_retries,
                                      const std::optional<JobsOutcome>& outcome) {
    ScriptMacros macros = macros_of_any_script(node, startup, max_retries);
    if (outcome) macros.merge(macros_of_post_script(node, startup, *outcome));
    std::vector<std::string> words;
    for (const std::string& word : (outcome ? node.post() : node.pre()).words()) {
        const auto macro = macros.find(lower_case(word));
        words.push_back(macro == macros.end() ? word : macro->second);
    }
    return words;
}

}  // namespace htcgrid::workflow
