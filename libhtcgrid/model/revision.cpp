#include "libhtcgrid/model/revision.hpp"

#include <algorithm>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/model/interpreters.hpp"
#include "libhtcgrid/model/task_arguments.hpp"
#include "libhtcgrid/model/task_fields.hpp"
#include "libhtcgrid/model/validate.hpp"

namespace htcgrid {
namespace {

constexpr std::string_view changeable_fields =
    "command shell resources max_memory max_time site priority retries environment directory container";

Placeholders placeholders_for_changes(const SharedSpec& shared) {
    Placeholders placeholders = shared.placeholders;
    if (shared.in_paths == Placeholder::none || shared.defaults.literal_braces == true)
        placeholders.set = PlaceholderSet::none;
    if (shared.in_paths == Placeholder::index) placeholders.has_only_numbers = true;
    return placeholders;
}

}  // namespace

bool changes_command(const TaskSpec& changes) {
    return !changes.command.empty() || !changes.shell.empty();
}

bool changes_process(TaskSpec changes) {
    changes.priority = changes.retries = std::nullopt;
    return !is_absent(changes);
}

Revision make_revision(TaskSpec changes, const SharedSpec& shared) {
    for_each_field(changes, [](const char* name, const auto& member) {
        if (!is_absent(member) && !is_listed(name, changeable_fields))
            refuse("'{}' cannot be changed", name, Remedy{"submit the tasks anew, with --resume"});
    });
    if (changes.directory && uses_scratch(shared.defaults))
        refuse(
            "with inputs or outputs a task runs in a scratch directory, so its directory cannot be changed");
    validate_task({.command = {"unchanged"}, .resources = overlay(Resources{}, shared.defaults.resources)},
                  changes);
    // One amount takes the place of a range.
    if (!changes.max_memory) changes.max_memory = changes.resources.memory;
    if (!changes.max_time) changes.max_time = changes.resources.time;
    Revision revision{std::move(changes)};
    if (!changes_command(revision.changes)) return revision;
    const Placeholders placeholders = placeholders_for_changes(shared);
    const auto has_value = [&](const auto& variable) {
        return placeholders.in_variables().occur_in(variable.second);
    };
    const bool has_value_elsewhere = shared.has_value_beside_command ||
                                     placeholders.occur_in(revision.changes.directory.value_or("")) ||
                                     std::ranges::any_of(revision.changes.environment, has_value);
    TaskArguments arguments = compile_command(revision.changes.command, revision.changes.shell, placeholders,
                                              shared.in_paths == Placeholder::name && !has_value_elsewhere);
    revision.changes.command = std::move(arguments.words);
    revision.changes.shell.clear();
    revision.fixed_arguments = std::move(arguments.fixed);
    revision.shell = std::move(arguments.shell);
    return revision;
}

Revision merge(Revision earlier, const Revision& later) {
    earlier.changes = overlay(std::move(earlier.changes), later.changes);
    if (!changes_command(later.changes)) return earlier;
    earlier.fixed_arguments = later.fixed_arguments;
    earlier.shell = later.shell;
    return earlier;
}

TaskSpec revised(TaskSpec own, const Revision& revision, const SharedSpec& shared, const TaskValues& values) {
    TaskSpec changes = revision.changes;
    const Placeholders placeholders = placeholders_for_changes(shared);
    const std::string text = text_for(shared.in_paths, values);
    changes.command = fill_arguments(std::move(changes.command), revision.fixed_arguments, placeholders,
                                     {values.index, text});
    for (auto& variable : changes.environment)
        variable.second = placeholders.in_variables().fill(variable.second, {values.index, text});
    // A new image keeps the mounts and the runtime of the old one, unless others are given.
    if (const auto& before = own.container ? own.container : shared.defaults.container;
        before && changes.container) {
        if (changes.container->mounts.empty()) changes.container->mounts = before->mounts;
        if (!changes.container->runtime) changes.container->runtime = before->runtime;
    }
    return overlay(std::move(own), changes);
}

TaskResources larger_request(const TaskSpec& task, Reason reason) {
    const auto doubled = []<class Size>(const std::optional<Size>& asked, const std::optional<Size>& most) {
        const Size now = asked.value_or(Size{});
        const Size limit = most.value_or(Size{});
        return now > Size{} && now < limit ? std::optional{std::min<Size>(2 * now, limit)} : std::nullopt;
    };
    if (reason == Reason::out_of_memory) return {.memory = doubled(task.resources.memory, task.max_memory)};
    if (reason == Reason::time_limit) return {.time = doubled(task.resources.time, task.max_time)};
    return {};
}

}  // namespace htcgrid
