#include "libhtcgrid/model/task_spec.hpp"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/indices.hpp"
#include "libhtcgrid/model/placeholders.hpp"
#include "libhtcgrid/model/task_arguments.hpp"
#include "libhtcgrid/model/task_fields.hpp"
#include "libhtcgrid/model/validate.hpp"
#include "libhtcgrid/model/work_digest.hpp"

namespace htcgrid {
namespace {

/// Sets `override` to `wanted`, unless `base` has that value anyway.
template <class Override, class Value>
void note_difference(Override& override, const Value& base, const Value& wanted) {
    if constexpr (std::same_as<Override, Value>) {
        override = wanted;
    } else if constexpr (std::same_as<Override, std::optional<Value>>) {
        if (wanted != base) override = wanted;
    }
}

/// Applies an override to a member of the same name. A member of an unrelated type is left alone.
template <class Value, class Override>
void apply_override(Value& value, const Override& override) {
    if (is_absent(override)) return;
    if constexpr (Map<Value>) {
        for (const auto& [name, entry] : override) value.insert_or_assign(name, entry);
    } else if constexpr (Overrides<Override>) {
        for_each_common_member<Value, Override>([&](auto member, auto overriding, const char*) {
            apply_override(value.*member, override.*overriding);
        });
    } else if constexpr (std::same_as<Override, Value>) {
        value = override;
    } else if constexpr (std::same_as<Override, std::optional<Value>>) {
        if (override) value = *override;
    }
}

std::string file_of(const std::string& directory, const std::string& path) {
    return (std::filesystem::path{directory} / path).lexically_normal();
}

std::vector<std::string> files_of_several_tasks(const JobDescription& job) {
    std::map<std::string, int> writers;
    for (const TaskSpec& task : job.tasks) {
        const std::string out = task.stdout_path.value_or(job.stdout_path);
        const std::string err = task.stderr_path.value_or(job.stderr_path);
        for (const std::string& path : {out, err == out ? "" : err}) {
            if (!path.empty()) ++writers[file_of(task.directory.value_or(job.directory), path)];
        }
    }
    std::vector<std::string> files;
    for (const auto& [file, tasks] : writers) {
        if (tasks > 1) files.push_back(file);
    }
    return files;
}

/// A stream's file in a scratch directory would be lost with it, unless it is brought back.
void add_streams_to_outputs(TaskSpec& task) {
    if (!uses_scratch(task) || task.bare_scratch == true || task.wrapper) return;
    for (const std::string& path : {task.stdout_path.value_or(""), task.stderr_path.value_or("")}) {
        const auto covers = [&](const std::string& output) {
            return (file_of("", path) + "/").starts_with(file_of(output, ""));
        };
        if (stays_inside(path) && std::ranges::none_of(task.outputs, covers)) task.outputs.push_back(path);
    }
}

StreamMode stream_mode(const SharedSpec& shared, const TaskSpec& task, const std::optional<std::string>& path,
                       bool is_own_path) {
    const FileMode chosen = task.streams.value_or(StreamOptions{}).mode;
    if (!path || chosen == FileMode::replace) return StreamMode::replace;
    if (chosen == FileMode::append) return StreamMode::live;
    const bool has_placeholders = shared.in_paths != Placeholder::none && task.literal_braces != true;
    if (uses_scratch(task) && !path->starts_with('/')) return StreamMode::replace;
    if (has_placeholders && shared.placeholders.occur_in(*path)) return StreamMode::replace;
    if (is_own_path && shared.shared_files &&
        !std::ranges::binary_search(*shared.shared_files, file_of(task.directory.value_or(""), *path)))
        return StreamMode::replace;
    return shared.has_one_task ? StreamMode::live : StreamMode::shared;
}

void fill_in_beside_command(TaskSpec& task, const SharedSpec& shared, const TaskSpec& own,
                            const PlaceholderValues& values) {
    const auto fill = [&](std::string& text) {
        if (shared.placeholders.occur_in(text)) text = shared.placeholders.fill(text, values);
    };
    for (auto* const path : {&task.directory, &task.stdin_path, &task.stdout_path, &task.stderr_path}) {
        if (*path) fill(**path);
    }
    std::ranges::for_each(task.outputs, fill);
    std::ranges::for_each(task.source_paths, fill);
    if (task.container) fill(task.container->image);
    for (const std::string& name : shared.varying_variables) {
        const auto variable = shared.environment.find(name);
        if (variable == shared.environment.end() || own.clean_environment == true) continue;
        task.environment.try_emplace(name, shared.placeholders.in_variables().fill(variable->second, values));
    }
}

void give_inline_input(TaskSpec& task, const SharedSpec& shared, const TaskSpec& own,
                       const TaskValues& values) {
    const Placeholders placeholders = own.command.empty() && shared.placeholders.set == PlaceholderSet::all
                                          ? shared.placeholders
                                          : Placeholders{};
    const std::vector<std::size_t> fixed =
        own.command.empty() ? shared.fixed_arguments : std::vector<std::size_t>{};
    task.command = fill_arguments(std::move(task.command), fixed, placeholders,
                                  {values.index, values.inline_input_path});
    // Only the placeholders that stand for the whole path let the program find the file.
    const auto has_path = [&](const std::string& word) {
        return word.find(values.inline_input_path) != std::string::npos;
    };
    if (std::ranges::none_of(task.command, has_path)) task.stdin_path = values.inline_input_path;
}

}  // namespace

TaskSpec defaults_of(const JobDescription& job) {
    static const JobDescription empty;
    TaskSpec defaults;
    for_each_common_member<TaskSpec, JobDescription>([&](auto override, auto member, const char*) {
        note_difference(defaults.*override, empty.*member, job.*member);
    });
    defaults.name.clear();
    defaults.resources = difference({}, job.resources);
    std::erase_if(defaults.inputs, [](const InputFile& input) { return input.task.has_value(); });
    return defaults;
}

JobDescription job_with_defaults(const TaskSpec& defaults) {
    JobDescription job;
    apply_override(job, defaults);
    return job;
}

TaskSpec overlay(TaskSpec base, const TaskSpec& overrides) {
    // Each of these pairs says one thing in two ways, so either member overrides both.
    if (!overrides.command.empty() || !overrides.shell.empty()) {
        base.command.clear();
        base.shell.clear();
    }
    if (overrides.stdin_path || overrides.stdin_digest) base.stdin_path = base.stdin_digest = std::nullopt;
    if (overrides.clean_environment == true) base.environment.clear();
    std::vector<InputFile> inputs = std::move(base.inputs);
    inputs.insert(inputs.end(), overrides.inputs.begin(), overrides.inputs.end());
    apply_override(base, overrides);
    base.inputs = std::move(inputs);
    return base;
}

Resources overlay(Resources base, const TaskResources& overrides) {
    apply_override(base, overrides);
    std::erase_if(base.named, [](const auto& entry) { return entry.second == 0; });
    return base;
}

TaskResources difference(const Resources& base, const Resources& wanted) {
    TaskResources overrides;
    for_each_common_member<TaskResources, Resources>([&](auto override, auto member, const char*) {
        note_difference(overrides.*override, base.*member, wanted.*member);
    });
    for (const auto& [name, amount] : base.named) {
        if (overrides.named[name] == amount) overrides.named.erase(name);
    }
    return overrides;
}

SharedSpec shared_spec_of(const JobDescription& job) {
    SharedSpec shared{.defaults = defaults_of(job),
                      .has_one_task = !job.open && size_of(indices_of(job)) == 1,
                      .is_array = !job.array.empty()};
    shared.environment = std::exchange(shared.defaults.environment, {});
    shared.placeholders = placeholders_and_numbers_of(job);
    const Placeholders in_variables = shared.placeholders.in_variables();
    for (const auto& [name, value] : given_variables(job)) {
        shared.given_variables.push_back(name);
        if (in_variables.occur_in(value)) shared.varying_variables.push_back(name);
    }
    shared.labels = job.labels;
    shared.defaults.shell.clear();
    TaskArguments arguments = task_arguments(job);
    shared.defaults.command = std::move(arguments.words);
    shared.fixed_arguments = std::move(arguments.fixed);
    shared.shell = std::move(arguments.shell);
    // The tasks of an array are all alike, even if only some of them have input files.
    if (job.tasks.empty() && !job.inputs.empty()) shared.defaults.scratch = true;
    if (job.streams.mode == FileMode::automatic) shared.shared_files = files_of_several_tasks(job);
    if (has_many_tasks(job)) {
        shared.has_value_beside_command = has_value_beside_command(job);
        shared.in_paths =
            job.lines.empty() && job.parameters.empty() ? Placeholder::index : Placeholder::name;
        shared.in_arguments = shared.in_paths;
    }
    if (!job.commands.empty()) {
        shared.defaults.literal_braces.reset();
        shared.placeholders.set = PlaceholderSet::all;
        shared.in_arguments = Placeholder::name;
    }
    return shared;
}

TaskSpec combine(const SharedSpec& shared, const TaskSpec& own) {
    if (own.builtin != true) return overlay(shared.defaults, own);
    const TaskSpec& defaults = shared.defaults;
    TaskSpec bare{.resources = defaults.resources,
                  .own_allocation = defaults.own_allocation,
                  .directory = "/",
                  .umask = defaults.umask,
                  .soft_limits = defaults.soft_limits,
                  .may_exceed_memory = true,
                  .literal_braces = true};
    bare.resources.time.reset();
    return overlay(std::move(bare), own);
}

ResolvedTask resolve(const SharedSpec& shared, const TaskSpec& own, const TaskValues& values) {
    ResolvedTask resolved{combine(shared, own)};
    TaskSpec& task = resolved.spec;
    add_streams_to_outputs(task);
    resolved.stdout_mode = stream_mode(shared, task, task.stdout_path, own.stdout_path.has_value());
    resolved.stderr_mode = stream_mode(shared, task, task.stderr_path, own.stderr_path.has_value());
    if (task.result_suffix) {
        for (std::string& argument : task.command) argument = fill_in_result(argument, values.result_path);
        task.environment[result_variable] = values.result_path;
    }
    if (task.inline_input) {
        give_inline_input(task, shared, own, values);
        return resolved;
    }
    if (task.literal_braces == true) return resolved;
    if (own.command.empty() && shared.in_arguments != Placeholder::none) {
        task.command = fill_arguments(std::move(task.command), shared.fixed_arguments, shared.placeholders,
                                      {values.index, text_for(shared.in_arguments, values)});
    }
    if (shared.in_paths != Placeholder::none)
        fill_in_beside_command(task, shared, own, {values.index, text_for(shared.in_paths, values)});
    return resolved;
}

std::string text_for(Placeholder kind, const TaskValues& values) {
    return kind == Placeholder::name ? values.name : std::to_string(values.index);
}

int add_priorities(int base, int offset) {
    return static_cast<int>(
        std::clamp<std::int64_t>(std::int64_t{base} + offset, -limits::priority, limits::priority));
}

bool uses_scratch(const TaskSpec& task) {
    return !task.inputs.empty() || !task.outputs.empty() || task.new_files_are_outputs == true ||
           task.scratch == true || task.bare_scratch == true || !task.url_inputs.empty() ||
           !task.url_outputs.empty();
}

std::int64_t memory_limit_of(const TaskSpec& task) {
    return task.may_exceed_memory == true ? 0 : task.resources.memory.value_or(0);
}

std::vector<std::string> digests_of(const TaskSpec& task) {
    std::vector<std::string> digests;
    if (task.stdin_digest && !task.stdin_digest->empty()) digests.push_back(*task.stdin_digest);
    if (task.inline_input && !task.inline_input->digest.empty()) digests.push_back(task.inline_input->digest);
    for (const InputFile& input : task.inputs) digests.push_back(input.digest);
    return digests;
}

}  // namespace htcgrid
