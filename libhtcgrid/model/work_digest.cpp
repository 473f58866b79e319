#include "libhtcgrid/model/work_digest.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "libhtcgrid/model/indices.hpp"
#include "libhtcgrid/model/interpreters.hpp"
#include "libhtcgrid/model/source_names.hpp"
#include "libhtcgrid/model/spec_codec.hpp"
#include "libhtcgrid/model/stages.hpp"
#include "libhtcgrid/model/sweep.hpp"
#include "libhtcgrid/model/task_fields.hpp"

namespace htcgrid {
FieldDigest& FieldDigest::add(std::string_view text) {
    add(std::ssize(text));
    digest_.add(text);
    return *this;
}

FieldDigest& FieldDigest::add(std::int64_t number) {
    digest_.add(std::to_string(number) + ":");
    return *this;
}

FieldDigest& FieldDigest::add(std::span<const std::string> texts) {
    add(std::ssize(texts));
    for (const std::string& text : texts) add(text);
    return *this;
}

FieldDigest& FieldDigest::add(const Environment& variables) {
    add(std::ssize(variables));
    for (const auto& [name, value] : variables) add(name).add(value);
    return *this;
}

Environment given_variables(const JobDescription& job) {
    Environment given = job.environment;
    for (const std::string& name : job.inherited) given.erase(name);
    return given;
}

std::string digest_of_work(const JobDescription& job) {
    TaskSpec defaults = defaults_of(job);
    defaults.environment = given_variables(job);
    // These do not change what the tasks compute, and the first two may come from the submitter's shell.
    defaults.umask.reset();
    defaults.soft_limits.clear();
    defaults.priority.reset();
    defaults.command_label.reset();
    // The order of these lists means nothing, and may be that of a directory's entries.
    defaults.inputs = job.inputs;
    std::ranges::sort(defaults.inputs, {},
                      [](const InputFile& input) { return std::tie(input.task, input.name); });
    std::ranges::sort(defaults.outputs);

    FieldDigest digest;
    digest.add(encode(defaults)).add(job.from_catalogue ? 1 : 0).add(job.architecture);
    digest.add(job.lines).add(job.commands).add(job.max_failures.value_or(0)).add(job.open ? 1 : 0);
    const std::vector<IndexRange> indices = job.array.empty() ? job.array : indices_of(job);
    digest.add(std::ssize(indices));
    for (const auto& [first, last, step] : indices) digest.add(first).add(last).add(step);
    for (const ParameterTable& table : job.parameters) {
        digest.add(table.names);
        for_each_row(table, [&](const std::string& row) { digest.add(row); });
    }
    if (!job.replace.empty() || !job.varying_resources.empty())
        digest.add(job.replace).add(job.varying_resources);
    if (job.staging) {
        for (const Stage stage : {Stage::stage_in, Stage::stage_out, Stage::clean_up})
            digest.add(stage_arguments(*job.staging, stage));
    }
    if (!job.tasks_digest.empty()) return digest.add(job.tasks_digest).finish();
    digest.add(job.final_task.value_or(0)).add(std::ssize(job.edges));
    for (const auto& [parent, child] : job.edges) digest.add(parent).add(child);
    for (const TaskSpec& task : job.tasks) digest.add(encode(task));
    return digest.finish();
}

std::string digest_of_task(const SharedSpec& shared, TaskSpec resolved, TaskIndex index, bool counts_cores) {
    const Resources needs = counts_cores ? overlay(Resources{}, resolved.resources) : Resources{};
    for (const std::string& name : shared.given_variables) {
        const auto variable = shared.environment.find(name);
        if (variable != shared.environment.end() && resolved.clean_environment != true)
            resolved.environment.insert(*variable);
    }
    for_each_field(resolved, [](const char* name, auto& member) {
        constexpr std::string_view not_of_the_work =
            "name after resources site own_allocation pin priority retries throttle umask warning "
            "soft_limits "
            "cpu_time may_exceed_memory literal_braces version max_memory max_time source_paths scratch "
            "qos constraint reservation command_label";
        if (is_listed(name, not_of_the_work)) member = {};
    });
    resolved.resources = {.cpus = needs.cpus, .gpus = needs.gpus, .named = needs.named};
    std::ranges::sort(resolved.inputs, {}, &InputFile::name);
    std::ranges::sort(resolved.outputs);
    // Other tasks may move to another place in their list, and still be the same work.
    const bool uses_index =
        shared.is_array || std::ranges::any_of(resolved.command, [](const std::string& word) {
            return word.find("HTCGRID_TASK_INDEX") != std::string::npos;
        });
    return FieldDigest{}.add(encode(resolved)).add(uses_index ? index : -1).finish();
}

std::optional<std::string> changed_source(std::span<const SourceFile> before,
                                          std::span<const SourceFile> now) {
    std::map<std::string_view, std::string_view> digests;
    for (const SourceFile& source : before) digests[source.name] = source.digest;
    for (const SourceFile& source : now) {
        const auto earlier = digests.find(source.name);
        if (!source.name.starts_with(data_source_prefix) && earlier != digests.end() &&
            earlier->second != source.digest)
            return source.name;
    }
    return std::nullopt;
}

}  // namespace htcgrid
