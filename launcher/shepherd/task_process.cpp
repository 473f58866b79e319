#include "launcher/shepherd/task_process.hpp"

#include <algorithm>
#include <deque>
#include <map>

#include <fmt/format.h>

#include "launcher/shepherd/scratch_paths.hpp"
#include "libhtcgrid/base/gpus.hpp"
#include "libhtcgrid/model/catalogue.hpp"
#include "libhtcgrid/model/placeholders.hpp"
#include "libhtcgrid/model/validate.hpp"

namespace htcgrid::node {
namespace {

bool has_ranks(const TaskSpec& spec) {
    const TaskResources& needs = spec.resources;
    return needs.ranks > 0 || (spec.own_allocation == true && (needs.nodes > 1 || needs.cpus > 1));
}

int threads_per_process(const TaskSpec& spec, int cores) {
    if (!has_ranks(spec)) return cores;
    const int ranks = spec.resources.ranks.value_or(0);
    return ranks > 0 ? spec.resources.cpus.value_or(1) / ranks : 1;
}

using VariableViews = std::map<std::string_view, std::string_view>;

void select_gpus(VariableViews& variables, std::string_view selector, std::string_view devices,
                 std::span<const Environment::value_type* const> given) {
    if (devices.empty()) {
        // A task that has asked for no GPU may name devices itself.
        const auto names_devices = [](const auto* variable) { return is_gpu_variable(variable->first); };
        if (std::ranges::any_of(given, names_devices)) return;
        variables[nvidia_variable] = "";
        variables[selector] = value_for_no_gpu(selector);
        return;
    }
    // AMD's libraries would take these for a further choice among the devices that are selected.
    for (const char* const name : {nvidia_variable, "HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"})
        variables.erase(name);
    variables[selector] = devices;
}

void set_environment(TaskProcess& process, const TaskSpec& spec, const SharedSpec& shared,
                     const AttemptSetting& setting) {
    const auto& [task, setup, account] = setting;
    std::vector<const Environment::value_type*> given;
    if (spec.clean_environment != true) {
        for (const auto& variable : shared.environment) given.push_back(&variable);
    }
    for (const auto& variable : spec.environment) given.push_back(&variable);
    const std::string cores = std::to_string(task.cores());
    const std::string job = std::to_string(task.attempt().job());
    const std::string index = std::to_string(task.attempt().index());
    const std::string attempt = std::to_string(task.attempt().number());
    const std::string devices = fmt::format("{}", fmt::join(task.devices(), ","));
    const std::string threads = std::to_string(threads_per_process(spec, task.cores()));
    VariableViews variables{{"PATH", default_search_path},
                            {"HOME", account.home},
                            {"USER", account.name},
                            {"LOGNAME", account.name},
                            {"OMP_NUM_THREADS", threads}};
    for (const wire::Variable& variable : setup.defaults()) variables[variable.name()] = variable.value();
    // A batch job's own value would be for all the cores.
    if (has_ranks(spec)) variables["OMP_NUM_THREADS"] = threads;
    for (const auto* const variable : given) variables[variable->first] = variable->second;
    std::deque<std::string> extended;
    for (const wire::Variable& prefix : setup.prefixes()) {
        std::string_view& path = variables[prefix.name()];
        const auto is_it = [&](const Environment::value_type* variable) {
            return variable->first == prefix.name() && !variable->second.empty();
        };
        if (std::ranges::any_of(given, is_it))
            path = extended.emplace_back(prefix.value() + std::string{path});
    }
    variables["PWD"] = process.directory;
    select_gpus(variables, setup.gpu_variable(), devices, given);
    variables["HTCGRID_JOB_ID"] = job;
    variables["HTCGRID_TASK_INDEX"] = index;
    variables["HTCGRID_ATTEMPT"] = attempt;
    variables["HTCGRID_CPUS"] = cores;
    variables["HTCGRID_SITE"] = setup.rules().site();
    variables[job_credential_variable] = setup.job_credential();
    if (!process.proxy_path.empty()) {
        const bool is_proxy = task.detail().credential().starts_with("-----BEGIN");
        variables[is_proxy ? "X509_USER_PROXY" : "BEARER_TOKEN_FILE"] = process.proxy_path;
    }

    process.search_path = fmt::format("{}{}", spec.search_directory == true ? ".:" : "", variables["PATH"]);
    process.environment.reserve(variables.size());
    for (const auto& [name, value] : variables) {
        std::string& entry = process.environment.emplace_back();
        entry.reserve(name.size() + 1 + value.size());
        entry.append(name).append("=").append(value);
    }
}

void set_warning(TaskProcess& process, const TaskSpec& spec, const wire::RunTask& task) {
    const std::int64_t limit = process.time_limit.count();
    const bool ends_with_partition = task.has_time_left_ms() && (limit == 0 || task.time_left_ms() < limit);
    // The end of a job's own allocation counts as that job's time limit, as it does for any batch job.
    process.warns_of_partition_end = ends_with_partition && spec.own_allocation != true;
    if (!spec.warning || (limit == 0 && !ends_with_partition)) return;
    const std::chrono::milliseconds end{ends_with_partition ? task.time_left_ms() : limit};
    process.warning = *spec.warning;
    // A task that starts late still needs a moment to set its handler.
    process.warn_after =
        std::max(end - spec.warning->before, std::min<Duration>(end / 2, std::chrono::seconds{1}));
}

void set_streams(TaskProcess& process, const ResolvedTask& task, const SharedSpec& shared,
                 const AttemptSetting& setting) {
    const TaskSpec& spec = task.spec;
    const StreamOptions options = spec.streams.value_or(StreamOptions{});
    const wire::AttemptId& attempt = setting.order.attempt();
    const auto stream = [&](const std::optional<std::string>& path, StreamMode mode, bool is_kept) {
        if (!path || path->empty()) return StreamSpec{.is_kept = is_kept};
        // For a job in another program's language, a path that is far off is a mistake, as it is there.
        return StreamSpec{.path = *path,
                          .mode = mode,
                          .writer = fmt::format("{} {}.{}", shared.token, attempt.job(), attempt.index()),
                          .captures_too = options.capture,
                          .is_kept = is_kept,
                          .makes_all_directories = spec.literal_braces != true};
    };
    process.out = stream(spec.stdout_path, task.stdout_mode, options.keep_stdout);
    process.err = stream(spec.stderr_path, task.stderr_mode, options.keep_stderr);
    // A launcher opens no file of a guest's.
    process.out.is_sent_at_end = options.at_end && process.out.path.empty() && !setting.node.is_guest();
    if (spec.result_suffix) process.result_path = spec.environment.at(result_variable);
    process.stdin_path = spec.stdin_path.value_or("");
    if (spec.stdin_digest && !spec.stdin_digest->empty())
        process.stdin_path = cached_file(setting.node.scratch(), *spec.stdin_digest);
    if (process.stdin_path.empty()) process.stdin_path = "/dev/null";
}

std::string in_home(std::string path, const Account& account) {
    if (path.starts_with("~/")) path.replace(0, 1, account.home);
    return path;
}

/// The name that the job gave becomes this site's program.
void use_site_program(TaskProcess& process, const SharedSpec& shared, const AttemptSetting& setting) {
    const auto found = std::ranges::find(shared.programs, setting.node.rules().site(), &SiteProgram::site);
    if (found == shared.programs.end() || process.arguments.at(0) != shared.defaults.command.at(0)) return;
    process.arguments.front() = in_home(found->path, setting.account);
    if (found->setup.empty()) return;
    const std::string script = setup_prologue(found->setup) + R"(exec "$0" "$@")";
    process.arguments.insert(process.arguments.begin(), {"/bin/bash", "-lc", script});
}

}  // namespace

TaskProcess make_process(const ResolvedTask& task, const SharedSpec& shared, const AttemptSetting& setting) {
    using std::chrono::ceil;
    using std::chrono::milliseconds;
    const TaskSpec& spec = task.spec;
    const AttemptKey attempt = key_of(setting.order.attempt());
    TaskProcess process{.arguments = spec.command,
                        .directory = in_home(spec.directory.value_or(""), setting.account),
                        .time_limit = ceil<milliseconds>(spec.resources.time.value_or(Duration{})),
                        .cpu_limit = ceil<milliseconds>(spec.cpu_time.value_or(Duration{})),
                        .memory_limit = memory_limit_of(spec)};
    if (process.directory.empty()) process.directory = setting.account.home;
    if (uses_scratch(spec)) process.directory = attempt_directory(setting.node.scratch(), attempt);
    if (!setting.order.detail().credential().empty())
        process.proxy_path = proxy_file(setting.node.scratch(), attempt);
    use_site_program(process, shared, setting);
    set_streams(process, task, shared, setting);
    set_warning(process, spec, setting.order);
    set_environment(process, spec, shared, setting);
    return process;
}

}  // namespace htcgrid::node
