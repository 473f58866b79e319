#include "gram_adapter/arc/translate.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include <fmt/format.h>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/catalogue.hpp"
#include "libhtcgrid/model/load.hpp"

namespace htcgrid::arc {
namespace {

/// On an ARC server this one gives a job its proxy, which every job has here.
constexpr const char* proxy_environment = "ENV/PROXY";
constexpr int usual_priority = 50;

std::string catalogue_label(const RuntimeEnvironment& environment) {
    return environment.version.empty() ? environment.name : environment.name + "@" + environment.version;
}

/// Returns code for bash that runs the program's set-up, and puts its directory first on the PATH.
std::string shell_code_for(const InstalledProgram& program) {
    const std::string directory = std::filesystem::path{program.path}.parent_path();
    std::string code = setup_prologue(program.setup, "the set-up of " + program.name);
    if (directory.empty()) return code;
    // The job's HOME is its own directory.
    const std::string word = directory.starts_with('~')
                                 ? "$(unset HOME; echo ~)" + shell_quote(directory.substr(1))
                                 : shell_quote(directory);
    return code + fmt::format("PATH={}:$PATH\n", word);
}

/// Returns nothing if the site lacks one that the job cannot do without.
std::optional<std::string> shell_code_at(const SiteInfo& site, std::span<const RuntimeEnvironment> wanted) {
    std::string code;
    for (const RuntimeEnvironment& environment : wanted) {
        const InstalledProgram* const program = find_installed_program(site, catalogue_label(environment));
        if (program == nullptr && !environment.is_optional) return std::nullopt;
        if (program != nullptr) code += shell_code_for(*program);
    }
    return code;
}

void use_runtime_environments(std::vector<RuntimeEnvironment> wanted, std::span<const SiteInfo> sites,
                              JobDescription& job) {
    std::erase_if(wanted, [](const RuntimeEnvironment& one) { return one.name == proxy_environment; });
    if (wanted.empty()) return;
    std::vector<std::string> fitting;
    std::string script = "case $HTCGRID_SITE in\n";
    for (const SiteInfo& site : sites) {
        const bool is_allowed = site.is_open() && (job.site.empty() ? !site.is_reserved || site.is_remote()
                                                                    : job.site == site.name);
        const auto code = is_allowed ? shell_code_at(site, wanted) : std::nullopt;
        if (!code) continue;
        fitting.push_back(site.name);
        script += fmt::format("{})\n{};;\n", shell_quote(site.name), *code);
    }
    if (fitting.empty()) {
        std::vector<std::string> labels;
        std::ranges::transform(wanted, std::back_inserter(labels),
                               [](const RuntimeEnvironment& one) { return quote(catalogue_label(one)); });
        refuse("no site has the runtime environment {} in its catalogue",
               fmt::join(labels, " together with "));
    }
    job.site = fmt::format("{}", fmt::join(fitting, ","));
    job.command.insert(job.command.begin(), {"/bin/bash", "-lc", script + "esac\n" + R"(exec "$0" "$@")"});
}

Resources resources_of(const Activity& activity) {
    const int cores =
        activity.slots_per_host > 0 ? std::min(activity.slots_per_host, activity.slots) : activity.slots;
    return {.cpus = cores,
            .memory = activity.memory_per_slot * cores,
            .time = activity.wall_time,
            .mode = activity.is_exclusive ? NodeMode::co : NodeMode::vn,
            .nodes = (activity.slots - 1) / cores + 1};
}

std::string job_name_of(const Activity& activity) {
    constexpr std::size_t longest = 60;
    const std::string name = activity.name.empty()
                                 ? std::filesystem::path{activity.command.front()}.filename().native()
                                 : activity.name;
    return std::ssize(printable(name)) <= limits::label_bytes ? printable(name)
                                                              : printable(name.substr(0, longest));
}

}  // namespace

JobDescription translate(const Activity& activity, const std::string& url, std::span<const SiteInfo> sites) {
    JobDescription job;
    job.name = job_name_of(activity);
    job.command = activity.command;
    job.literal_braces = true;
    job.site = activity.queue == default_queue ? "" : activity.queue;
    // Only a batch site states its architecture. Without one, tasks run on machines like the gateway's.
    const bool has_batch_site =
        std::ranges::any_of(sites, [](const SiteInfo& site) { return site.definition.has_value(); });
    if (has_batch_site || replace_all(activity.platform, "amd64", "x86_64") != machine_type())
        job.architecture = activity.platform;
    job.priority = activity.priority.value_or(usual_priority) - usual_priority;
    job.hold = !activity.client_inputs.empty();

    job.resources = resources_of(activity);
    job.cpu_time = activity.cpu_time;
    job.may_exceed_memory =
        true;  // HTCondor sends a guess from the program's size if the user has given none.

    job.environment = activity.environment;
    job.environment.emplace("GRID_GLOBAL_JOBID", url.substr(url.rfind('/') + 1));
    job.environment.emplace("GRID_GLOBAL_JOBURL", url);
    job.private_directory = true;
    if (!job.environment.contains("HOME")) job.private_variables["HOME"] = "%(directory)";

    job.stdin_path = activity.stdin_path;
    job.stdout_path = activity.stdout_path;
    job.stderr_path = activity.stderr_path;
    // The streams are also captured, so that a client can read them while the job runs.
    job.streams = {.mode = FileMode::replace, .capture = true, .keep_stdout = true, .keep_stderr = true};
    job.outputs = activity.kept_outputs;
    TaskSpec& task = job.tasks.emplace_back();
    task.bare_scratch = true;
    task.url_inputs = activity.url_inputs;
    task.url_outputs = activity.url_outputs;

    use_runtime_environments(activity.runtime_environments, sites, job);
    return job;
}

std::vector<std::pair<std::string, std::string>> runtime_environments(std::span<const SiteInfo> sites) {
    std::set<std::pair<std::string, std::string>> all{{proxy_environment, ""}};
    for (const SiteInfo& site : sites) {
        if (!site.definition || !site.is_open()) continue;
        for (const InstalledProgram& program : site.definition->programs)
            all.emplace(program.name, program.version);
    }
    return {all.begin(), all.end()};
}

}  // namespace htcgrid::arc
