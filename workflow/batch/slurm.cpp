#include <algorithm>
#include <array>
#include <functional>

#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "workflow/batch/directives.hpp"

namespace htcgrid::workflow {
namespace {

/// Parses MINUTES[:SECONDS], HOURS:MINUTES:SECONDS or DAYS-HOURS[:MINUTES[:SECONDS]].
Duration slurm_time(const std::string& text) {
    if (lower_case(text) == "infinite" || lower_case(text) == "unlimited") return {};
    const std::size_t dash = text.find('-');
    const auto colons = std::ranges::count(text, ':');
    if (dash == std::string::npos) return clock_time(text) * (colons == 0 ? 60 : 1);
    const auto days = to_integer<std::uint16_t>(text.substr(0, dash));
    if (!days) refuse("{} is not a time such as 1-12:00:00", quote(text));
    std::string rest = text.substr(dash + 1);
    for (auto missing = 2 - colons; missing > 0; --missing) rest += ":0";
    return std::chrono::days{*days} + clock_time(rest);
}

/// Parses [TYPE:]COUNT, or a type alone, which means one GPU.
int gpus_in(const std::string& text) {
    return to_integer<int>(split(text, ':').back()).value_or(1);
}

/// Parses [B:]SIGNAL[@SECONDS].
Warning warning_in(const std::string& text) {
    const std::string signal{split(text, ':').back()};
    return parse_warning(signal + (signal.find('@') == std::string::npos ? "@60s" : "s"));
}

void read_export(const std::string& text, BatchScript& script) {
    script.inherits_environment = false;
    for (const std::string& entry : comma_list(text)) {
        const std::string word = lower_case(entry);
        if (word == "all") script.inherits_environment = true;
        if (word != "all" && word != "none" && word != "nil") script.passed_variables.push_back(entry);
    }
}

/// sbatch takes any unambiguous start of an option's name, as in --depend. These are the options that have an
/// effect here or are refused, with one name for each.
std::string unabbreviated(const std::string& name) {
    constexpr auto options = std::to_array<std::string_view>(
        {"account",       "array",         "begin",     "chdir",          "container",       "cpus-per-task",
         "dependency",    "error",         "exclusive", "export",         "export-file",     "gpus",
         "gpus-per-node", "gpus-per-task", "gres",      "hold",           "input",           "job-name",
         "mem",           "mem-per-cpu",   "nodes",     "ntasks",         "ntasks-per-node", "open-mode",
         "output",        "partition",     "signal",    "tasks-per-node", "test-only",       "time",
         "workdir"});
    // The options are sorted, so --ntask means --ntasks and not --ntasks-per-node.
    std::vector<std::string_view> matches;
    std::ranges::copy_if(options, std::back_inserter(matches),
                         [&](std::string_view option) { return option.starts_with(name); });
    if (name.empty() || matches.empty()) return name;
    if (!matches.back().starts_with(matches.front()))
        refuse("it may stand for --{} or --{}: write it in full", matches.front(), matches.back());
    return std::string{matches.front()};
}

std::string long_form(const std::string& option) {
    static const std::map<std::string, std::string> short_forms{
        {"-A", "account"},    {"-D", "chdir"},     {"-G", "gpus"},  {"-H", "hold"},
        {"-J", "job-name"},   {"-N", "nodes"},     {"-a", "array"}, {"-c", "cpus-per-task"},
        {"-d", "dependency"}, {"-e", "error"},     {"-i", "input"}, {"-n", "ntasks"},
        {"-o", "output"},     {"-p", "partition"}, {"-t", "time"},  {"-b", "begin"}};
    const auto known = short_forms.find(option);
    if (known != short_forms.end()) return known->second;
    return option.starts_with("--") ? unabbreviated(lower_case(option.substr(2))) : "";
}

}  // namespace

Unused read_slurm(const Directive& directive, BatchScript& script) {
    using Text = const std::string&;
    JobDescription& job = script.job;
    Resources& needs = job.resources;
    Unused unused;
    const auto read_gpus = [&](Text text) { needs.gpus = gpus_in(text); };
    const auto read_directory = [&](Text text) { job.directory = text; };
    const auto read_ranks_per_node = [&](Text text) { script.ranks_per_node = positive_count(text); };
    const std::map<std::string, std::function<void(Text)>> readers{
        {"account", [&](Text text) { job.project = text; }},
        {"array", [&](Text text) { read_array(text, job); }},
        {"chdir", read_directory},
        {"cpus-per-task", [&](Text text) { script.cpus_per_rank = positive_count(text); }},
        {"dependency", [&](Text text) { read_dependencies(text, script); }},
        {"error", [&](Text text) { script.stderr_pattern = text; }},
        {"export", [&](Text text) { read_export(text, script); }},
        {"gpus", read_gpus},
        {"gpus-per-node", read_gpus},
        {"gpus-per-task", [&](Text text) { script.devices_per_rank = gpus_in(text); }},
        {"gres",
         [&](Text text) {
             for (const std::string& entry : comma_list(text))
                 entry.starts_with("gpu") ? read_gpus(entry) : unused.push_back("--gres=" + entry);
         }},
        {"input", [&](Text text) { script.stdin_pattern = text; }},
        {"job-name", [&](Text text) { job.name = text; }},
        {"mem", [&](Text text) { needs.memory = amount_of_memory(text, "M"); }},
        {"mem-per-cpu", [&](Text text) { script.memory_per_cpu = amount_of_memory(text, "M"); }},
        {"nodes", [&](Text text) { needs.nodes = positive_count(split(text, '-').front()); }},
        {"ntasks", [&](Text text) { script.ranks = positive_count(text); }},
        {"ntasks-per-node", read_ranks_per_node},
        {"open-mode", [&](Text text) { script.appends = lower_case(text) == "append"; }},
        {"output", [&](Text text) { script.stdout_pattern = text; }},
        {"partition", [&](Text text) { script.queue = text; }},
        {"signal", [&](Text text) { job.warning = warning_in(text); }},
        {"tasks-per-node", read_ranks_per_node},
        {"time", [&](Text text) { needs.time = slurm_time(text); }},
        {"workdir", read_directory},
    };
    const std::string name = long_form(directive.option);
    if (const auto reader = readers.find(name); reader != readers.end()) {
        reader->second(directive.value());
    } else if (name == "hold") {
        job.hold = true;
    } else if (name == "exclusive") {
        needs.mode = NodeMode::co;
    } else if (name != "begin" || lower_case(directive.value()) != "now") {
        unused.push_back(name.empty() ? directive.option : "--" + name);
    }
    return unused;
}

}  // namespace htcgrid::workflow
