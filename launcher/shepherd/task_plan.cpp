#include "launcher/shepherd/task_plan.hpp"

#include <map>

#include <fmt/format.h>

#include "launcher/shepherd/layout.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/model/validate.hpp"

namespace htcgrid::node {
namespace {

void plan_environment(TaskPlan& plan, const wire::Command& command, const wire::RunTask& task,
                      const Account& account) {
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
    for (const wire::Variable& variable : command.environment())
        variables[variable.name()] = variable.value();
    variables["PWD"] = plan.directory;
    variables["CUDA_VISIBLE_DEVICES"] = gpus;
    variables["HTCGRID_JOB_ID"] = job;
    variables["HTCGRID_TASK_INDEX"] = index;
    variables["HTCGRID_ATTEMPT"] = attempt;
    variables["HTCGRID_CPUS"] = cores;

    plan.search_path = variables["PATH"];
    plan.environment.reserve(variables.size());
    for (const auto& [name, value] : variables) {
        std::string& entry = plan.environment.emplace_back();
        entry.reserve(name.size() + 1 + value.size());
        entry.append(name).append("=").append(value);
    }
}

}  // namespace

TaskPlan plan_task(const wire::Command& command, const wire::RunTask& task, const Account& account,
                   const std::string& scratch) {
    const bool is_single = command.kind() == wire::Command::SINGLE;
    const std::string value = command.kind() == wire::Command::LINES ? task.detail().line()
                                                                     : std::to_string(task.attempt().index());
    const auto fill = [&](const std::string& text) {
        return is_single ? text : replace_all(text, placeholder, value);
    };
    const auto stream = [&](const std::string& path) {
        return StreamPlan{.path = fill(path), .appends = !is_single && !has_placeholder(path)};
    };

    TaskPlan plan{.stdin_path = fill(command.stdin_path()),
                  .out = stream(command.stdout_path()),
                  .err = stream(command.stderr_path())};
    if (command.kind() == wire::Command::COMMANDS) plan.arguments = {"/bin/sh", "-c", task.detail().line()};
    for (const std::string& argument : command.arguments()) plan.arguments.push_back(fill(argument));
    for (const std::string& output : command.outputs()) plan.outputs.push_back(fill(output));
    if (!command.stdin_digest().empty()) plan.stdin_path = cached_file(scratch, command.stdin_digest());
    if (plan.stdin_path.empty()) plan.stdin_path = "/dev/null";
    if (command.sandboxed()) {
        plan.directory = sandbox_of(scratch, key_of(task.attempt()));
    } else {
        plan.directory = command.directory().empty() ? account.home : fill(command.directory());
    }
    plan_environment(plan, command, task, account);
    return plan;
}

}  // namespace htcgrid::node
