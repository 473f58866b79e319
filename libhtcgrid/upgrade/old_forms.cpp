#include "libhtcgrid/upgrade/old_forms.hpp"

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/soft_limits.hpp"
#include "libhtcgrid/model/stages.hpp"

namespace htcgrid::upgrade {
namespace {

using std::chrono::milliseconds;

template <class List>
std::vector<std::string> strings_of(const List& list) {
    return {list.begin(), list.end()};
}

template <class List>
void add_variables(std::map<std::string, std::string>& variables, const List& list) {
    for (const wire::Variable& variable : list) variables[variable.name()] = variable.value();
}

template <class List>
void add_inputs(std::vector<InputFile>& inputs, const List& list) {
    for (const schema9::InputFile& input : list)
        inputs.push_back({input.name(), input.digest(), input.executable()});
}

TaskResources resources_of(const wire::ResourceRequest& request) {
    return {request.cpus(), request.memory(), request.whole_devices(), milliseconds{request.time_limit_ms()}};
}

void add_program(TaskSpec& task, const wire::Program& program) {
    task.command = strings_of(program.arguments());
    add_variables(task.environment, program.environment());
    task.clean_environment = !program.inherits_environment();
    task.directory = program.directory();
    task.stdin_path = program.stdin_path();
    task.stdout_path = program.stdout_path();
    task.stderr_path = program.stderr_path();
}

/// htcgrid-node used to repeat a job of a submit file by itself, within each attempt.
int retries_of(const schema9::Step& step) {
    wire::Node node;
    if (!node.ParseFromString(step.node()) || !node.proc().site().empty()) return step.retries();
    const std::int64_t runs =
        (std::int64_t{step.retries()} + 1) * (std::int64_t{node.proc().max_retries()} + 1);
    return static_cast<int>(std::min<std::int64_t>(runs - 1, limits::retries));
}

void add_step(TaskSpec& task, const schema9::Step& step) {
    task.retries = retries_of(step);
    if (step.has_shortcut()) add_program(task, step.shortcut());
    if (!step.node().empty()) task.wrapper = Wrapper{"htcgrid-node", step.node()};
    if (task.wrapper && step.has_shortcut()) {
        std::vector<SourceFile>& stamps = task.wrapper->bypass_if_unchanged.emplace();
        for (const wire::Variable& source : step.sources()) stamps.push_back({source.name(), source.value()});
    }
    if (!task.wrapper && !step.has_shortcut()) task.skip = true;
    ExitRules& rules = task.exit_rules.emplace();
    if (step.has_unless_exit()) rules.no_retry_on = step.unless_exit();
    if (step.has_abort_on()) rules.abort_on = step.abort_on();
    rules.abort_result = step.abort_return();
    rules.abort_on_failure = step.aborts_on_failure();
    if (!step.has_staged_files()) return;
    task.bare_scratch = true;
    add_inputs(task.inputs, step.staged_files().inputs());
    task.outputs = strings_of(step.staged_files().outputs());
    task.new_files_are_outputs = step.staged_files().collects_new_files();
}

}  // namespace

SharedSpec converted_job(const schema9::Command& command, JobDescription job) {
    job.command = strings_of(command.arguments());
    const auto is_script_prologue = [](const std::string& word) {
        return word.find("htcgrid_script=") != std::string::npos;
    };
    if (std::ranges::any_of(job.command, is_script_prologue)) job.command_label = "a batch script";
    job.resources = {.cpus = command.cpus(),
                     .memory = command.memory(),
                     .gpus = static_cast<double>(command.gpus()),
                     .time = milliseconds{command.time_limit_ms()},
                     .mode = command.whole_node() ? NodeMode::co : NodeMode::vn,
                     .nodes = std::max(command.nodes(), 1)};
    job.own_allocation = command.nodes() > 0;
    job.pin = command.pin();
    job.directory = command.directory();
    job.umask = command.umask();
    job.stdin_path = command.stdin_path();
    job.stdin_digest = command.stdin_digest();
    job.stdout_path = command.stdout_path();
    job.stderr_path = command.stderr_path();
    add_inputs(job.inputs, command.inputs());
    job.outputs = strings_of(command.outputs());
    job.new_files_are_outputs = command.collects_new_files();
    if (command.warning_signal() != 0)
        job.warning = {command.warning_signal(), milliseconds{command.warning_ms()}};
    for (const schema9::SoftLimit& limit : command.soft_limits()) {
        if (const auto resource = resource_of_rlimit(limit.resource()))
            job.soft_limits.push_back(
                {*resource, limit.value() < 0 ? std::nullopt : std::optional{limit.value()}});
    }
    job.streams = {command.gram_conventions() ? FileMode::append : FileMode::automatic,
                   command.captures_too(), command.keeps_stdout(), command.keeps_stderr()};
    job.cpu_time = milliseconds{command.cpu_limit_ms()};
    job.may_exceed_memory = command.may_exceed_memory();
    job.literal_braces = job.search_directory = command.gram_conventions();

    SharedSpec shared{.defaults = defaults_of(job)};
    if (command.sandboxed()) shared.defaults.scratch = true;
    add_variables(shared.environment, command.environment());
    for (const schema9::Installation& installation : command.installations())
        shared.programs.push_back({installation.site(), installation.path(), installation.setup()});
    if (command.kind() == schema9::Command::SINGLE) return shared;
    shared.in_paths = command.kind() == schema9::Command::LINES ? Placeholder::name : Placeholder::index;
    shared.in_arguments = command.kind() == schema9::Command::ARRAY ? Placeholder::index : Placeholder::name;
    if (command.kind() == schema9::Command::COMMANDS)
        shared.defaults.command = shared_spec_of({.commands = {""}}).defaults.command;
    return shared;
}

bool is_only_a_line(const schema9::TaskDetail& detail) {
    return detail.inputs().empty() && detail.stage().empty() && detail.peers().empty() &&
           !detail.has_step() && !detail.has_inline_input();
}

TaskSpec converted_task(const schema9::TaskDetail& detail) {
    if (!detail.stage().empty())
        return stage_task_spec(parse_name<Stage>(detail.line()), strings_of(detail.stage()));
    TaskSpec task{.name = detail.line()};
    add_inputs(task.inputs, detail.inputs());
    add_variables(task.environment, detail.peers());
    if (detail.has_resources()) task.resources = resources_of(detail.resources());
    if (detail.has_step()) add_step(task, detail.step());
    if (const schema9::InlineInput& input = detail.inline_input(); detail.has_inline_input())
        task.inline_input = {input.data(), input.digest(), input.suffix()};
    return task;
}

void use_workflow_conventions(SharedSpec& shared) {
    shared.defaults.streams = StreamOptions{.mode = FileMode::replace};
    shared.defaults.literal_braces = true;
}

JobDescription converted_child_job(const schema9::Plan& plan) {
    JobDescription job{
        .streams = {.mode = FileMode::replace}, .may_exceed_memory = true, .literal_braces = true};
    for (const schema9::Plan::Task& old : plan.tasks()) {
        TaskSpec& task = job.tasks.emplace_back(TaskSpec{.name = old.name(), .version = old.version()});
        // Only a child job whose tasks have versions resumes an earlier one.
        if (plan.resumes() && task.version.empty()) task.version = "unknown";
        add_step(task, old.step());
    }
    auto task = job.tasks.begin();
    for (const schema9::Plan::TaskGroup& group : plan.task_groups()) {
        const std::string throttle = group.max_running() > 0 ? std::to_string(task - job.tasks.begin()) : "";
        if (!throttle.empty()) job.throttles[throttle] = group.max_running();
        for (int left = group.tasks(); left > 0 && task != job.tasks.end(); --left, ++task) {
            task->resources = resources_of(group.resources());
            if (!group.site().empty()) task->site = group.site();
            task->priority = group.priority();
            task->throttle = throttle;
        }
    }
    for (int i = 0; i < std::min(plan.parents_size(), plan.children_size()); ++i)
        job.edges.push_back({plan.parents(i), plan.children(i)});
    if (plan.final_index() > 0) job.final_task = plan.final_index();
    add_variables(job.environment, plan.environment());
    return job;
}

}  // namespace htcgrid::upgrade
