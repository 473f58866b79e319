#include "launcher/shepherd/task_spec.hpp"

#include <algorithm>
#include <deque>
#include <map>

#include <fmt/format.h>

#include "launcher/shepherd/layout.hpp"
#include "libhtcgrid/model/catalogue.hpp"
#include "libhtcgrid/model/stages.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/model/validate.hpp"

namespace htcgrid::node {
namespace {

/// `own` is the program of a DAG node, or null for any other task.
void set_environment(TaskSpec& spec, const wire::Command& command, const wire::RunTask& task,
                     const Account& account, const wire::NodeSetup& setup, const wire::Program* own) {
    std::vector<const wire::Variable*> given;
    const auto give = [&](const auto& list) {
        for (const wire::Variable& variable : list) given.push_back(&variable);
    };
    if (own == nullptr || own->inherits_environment()) give(command.environment());
    if (own != nullptr) give(own->environment());
    const std::string cores = std::to_string(task.cores());
    const std::string job = std::to_string(task.attempt().job());
    const std::string index = std::to_string(task.attempt().index());
    const std::string attempt = std::to_string(task.attempt().number());
    const std::string gpus = fmt::format("{}", fmt::join(task.gpus(), ","));
    std::map<std::string_view, std::string_view> variables{{"PATH", default_search_path},
                                                           {"HOME", account.home},
                                                           {"USER", account.name},
                                                           {"LOGNAME", account.name},
                                                           {"OMP_NUM_THREADS", cores}};
    for (const wire::Variable& variable : setup.defaults()) variables[variable.name()] = variable.value();
    if (command.nodes() * std::int64_t{command.cpus()} > 1)
        variables["OMP_NUM_THREADS"] = "1";  // The cores are for its ranks.
    give(task.detail().peers());
    for (const wire::Variable* const variable : given) variables[variable->name()] = variable->value();
    std::deque<std::string> extended;
    for (const wire::Variable& prefix : setup.prefixes()) {
        std::string_view& path = variables[prefix.name()];
        const auto is_it = [&](const wire::Variable* variable) {
            return variable->name() == prefix.name() && !variable->value().empty();
        };
        if (std::ranges::any_of(given, is_it))
            path = extended.emplace_back(prefix.value() + std::string{path});
    }
    variables["PWD"] = spec.directory;
    // A task that has asked for no GPUs may name devices itself.
    if (!gpus.empty() || std::ranges::count(given, "CUDA_VISIBLE_DEVICES", &wire::Variable::name) == 0)
        variables["CUDA_VISIBLE_DEVICES"] = gpus;
    variables["HTCGRID_JOB_ID"] = job;
    variables["HTCGRID_TASK_INDEX"] = index;
    variables["HTCGRID_ATTEMPT"] = attempt;
    variables["HTCGRID_CPUS"] = cores;
    variables["HTCGRID_SITE"] = setup.rules().site();
    if (!spec.proxy_path.empty()) variables["X509_USER_PROXY"] = spec.proxy_path;

    spec.search_path = fmt::format("{}{}", command.gram_conventions() ? ".:" : "", variables["PATH"]);
    spec.environment.reserve(variables.size());
    for (const auto& [name, value] : variables) {
        std::string& entry = spec.environment.emplace_back();
        entry.reserve(name.size() + 1 + value.size());
        entry.append(name).append("=").append(value);
    }
}

std::optional<Duration> warning_time(const wire::Command& command, const wire::RunTask& task) {
    std::optional<std::int64_t> end;
    if (task.has_time_left_ms()) end = task.time_left_ms();
    if (const std::int64_t limit = command.time_limit_ms(); limit > 0)
        end = std::min(end.value_or(limit), limit);
    if (!end || command.warning_signal() == 0) return std::nullopt;
    // A task that starts late still needs a moment to set its handler.
    return std::chrono::milliseconds{
        std::max(*end - command.warning_ms(), std::min<std::int64_t>(*end / 2, 1000))};
}

/// The end of a job's own allocation counts as that job's time limit, as it does for any batch job.
bool warns_of_partition_end(const wire::Command& command, const wire::RunTask& task) {
    const std::int64_t limit = command.time_limit_ms();
    return task.has_time_left_ms() && command.nodes() == 0 && (limit == 0 || task.time_left_ms() < limit);
}

StreamMode stream_mode(const wire::Command& command, const std::string& path) {
    // GRAM appends as the output comes, also for several processes.
    if (command.gram_conventions()) return StreamMode::live;
    const bool is_single = command.kind() == wire::Command::SINGLE;
    const bool is_in_sandbox = command.sandboxed() && !path.starts_with('/');
    if (is_in_sandbox || (!is_single && has_placeholder(path))) return StreamMode::replace;
    return is_single || command.has_one_task() ? StreamMode::live : StreamMode::shared;
}

TaskSpec spec_for_program(const wire::Command& command, const wire::RunTask& task, const Account& account,
                          const std::string& scratch) {
    const bool is_literal = command.kind() == wire::Command::SINGLE || command.gram_conventions();
    const std::string value = command.kind() == wire::Command::LINES ? task.detail().line()
                                                                     : std::to_string(task.attempt().index());
    const auto fill = [&](const std::string& text) {
        return is_literal ? text : replace_all(text, placeholder, value);
    };
    const auto stream = [&](const std::string& path, bool is_kept) {
        if (path.empty()) return StreamSpec{.is_kept = is_kept};
        return StreamSpec{
            .path = fill(path),
            .mode = stream_mode(command, path),
            .writer = fmt::format("{} {}.{}", command.token(), task.attempt().job(), task.attempt().index()),
            .captures_too = command.captures_too(),
            .is_kept = is_kept};
    };

    TaskSpec spec{.stdin_path = fill(command.stdin_path()),
                  .out = stream(command.stdout_path(), command.keeps_stdout()),
                  .err = stream(command.stderr_path(), command.keeps_stderr()),
                  .time_limit = std::chrono::milliseconds{command.time_limit_ms()},
                  .cpu_limit = std::chrono::milliseconds{command.cpu_limit_ms()},
                  .warn_after = warning_time(command, task),
                  .warns_of_partition_end = warns_of_partition_end(command, task)};
    if (command.kind() == wire::Command::COMMANDS)
        spec.arguments = {"/bin/bash", "--norc", "-c", task.detail().line()};
    for (const std::string& argument : command.arguments()) spec.arguments.push_back(fill(argument));
    for (const std::string& output : command.outputs()) spec.outputs.push_back(fill(output));
    if (task.detail().has_inline_input()) {
        spec.inline_input_path = inline_input_file(scratch, key_of(task.attempt())).native() +
                                 task.detail().inline_input().suffix();
        if (std::ranges::none_of(spec.arguments, has_placeholder)) spec.stdin_path = spec.inline_input_path;
        for (std::string& argument : spec.arguments)
            argument = replace_all(argument, placeholder, spec.inline_input_path);
    }
    if (!command.stdin_digest().empty()) spec.stdin_path = cached_file(scratch, command.stdin_digest());
    if (command.sandboxed()) {
        spec.directory = sandbox_of(scratch, key_of(task.attempt()));
    } else {
        spec.directory = command.directory().empty() ? account.home : fill(command.directory());
        if (spec.directory.starts_with("~/")) spec.directory.replace(0, 1, account.home);
    }
    return spec;
}

/// Replaces the program's name with the path at which this site has installed it.
void use_installation(TaskSpec& spec, const wire::Command& command, const Account& account,
                      const std::string& site) {
    const auto found = std::ranges::find(command.installations(), site, &wire::Installation::site);
    if (found == command.installations().end()) return;
    std::string& program = spec.arguments.at(0) = found->path();
    if (program.starts_with("~/")) program.replace(0, 1, account.home);
    if (found->setup().empty()) return;
    const std::string script = setup_prologue(found->setup()) + R"(exec "$0" "$@")";
    spec.arguments.insert(spec.arguments.begin(), {"/bin/bash", "-lc", script});
}

/// A stage task runs in /, since it may have to create the job's directory.
TaskSpec spec_for_stage(const wire::TaskDetail& detail) {
    TaskSpec spec{.arguments = {std::string{stage_program}}, .directory = "/"};
    spec.arguments.insert(spec.arguments.end(), detail.stage().begin(), detail.stage().end());
    return spec;
}

}  // namespace

std::int64_t memory_limit_of(const wire::Command& command, const wire::TaskDetail& detail) {
    return command.may_exceed_memory() || !detail.stage().empty() ? 0 : command.memory();
}

std::vector<std::string> digests_of(const wire::Command& command, const wire::TaskDetail& detail) {
    std::vector<std::string> all;
    if (!command.stdin_digest().empty()) all.push_back(command.stdin_digest());
    if (!detail.inline_input().digest().empty()) all.push_back(detail.inline_input().digest());
    for (const wire::InputFile& input : command.inputs()) all.push_back(input.digest());
    for (const wire::InputFile& input : detail.inputs()) all.push_back(input.digest());
    for (const wire::InputFile& input : detail.step().staged_files().inputs()) all.push_back(input.digest());
    return all;
}

TaskSpec make_task_spec(const wire::Command& command, const wire::RunTask& task, const Account& account,
                        const wire::NodeSetup& setup) {
    const std::string& scratch = setup.scratch();
    TaskSpec spec = task.detail().stage().empty() ? spec_for_program(command, task, account, scratch)
                                                  : spec_for_stage(task.detail());
    if (task.detail().stage().empty()) use_installation(spec, command, account, setup.rules().site());
    if (spec.stdin_path.empty()) spec.stdin_path = "/dev/null";
    if (!task.detail().credential().empty()) spec.proxy_path = proxy_file(scratch, key_of(task.attempt()));
    set_environment(spec, command, task, account, setup, nullptr);
    return spec;
}

TaskSpec make_dag_program_spec(const wire::Program& program, const wire::Command& command,
                               const wire::RunTask& task, const Account& account,
                               const wire::NodeSetup& setup) {
    TaskSpec spec{.arguments = {program.arguments().begin(), program.arguments().end()},
                  .directory = program.directory(),
                  .stdin_path = program.stdin_path().empty() ? "/dev/null" : program.stdin_path(),
                  .out = {program.stdout_path()},
                  .err = {program.stderr_path()},
                  .time_limit = std::chrono::milliseconds{command.time_limit_ms()}};
    set_environment(spec, command, task, account, setup, &program);
    return spec;
}

void decide_next_step(const wire::Step& step, int failures, wire::Result& result) {
    const bool is_its_own = result.ending() == wire::EXITED || result.ending() == wire::SIGNALLED;
    if (result.ending() == wire::CANCELLED || result.next_step() != wire::AS_USUAL) return;
    // This is DAGMan's result for a job that was removed.
    constexpr int removed = -1002;
    const int own_value = result.has_signal() ? -result.signal() : result.exit_code();
    const int value = is_its_own ? own_value : removed;
    if (failures >= step.retries() || (step.has_unless_exit() && value == step.unless_exit()))
        result.set_next_step(wire::GIVE_UP);
    if (step.has_abort_on() ? value == step.abort_on() : step.aborts_on_failure() && value != 0) {
        result.set_next_step(wire::ABORT);
        result.set_abort_return(step.has_abort_on() ? step.abort_return() : value);
    }
}

}  // namespace htcgrid::node
