// The members of the structs that describe work. JSON, the stored form, overlays and digests all follow these
// lists, so an option that is listed here needs no other code to reach the shepherd.
#pragma once

#include <htcgrid/job.hpp>

#include "libhtcgrid/base/names.hpp"
#include "libhtcgrid/model/fields.hpp"

namespace htcgrid {

BOOST_DESCRIBE_STRUCT(Target, (), (job, index))
BOOST_DESCRIBE_STRUCT(IndexRange, (), (first, last, step))
BOOST_DESCRIBE_STRUCT(Resources, (), (cpus, memory, gpus, time, mode, nodes, ranks, named))
BOOST_DESCRIBE_STRUCT(TaskResources, (), (cpus, memory, gpus, time, mode, nodes, ranks, named))
BOOST_DESCRIBE_STRUCT(Warning, (), (signal, before, program))
BOOST_DESCRIBE_STRUCT(InputFile, (), (name, digest, executable, task))
BOOST_DESCRIBE_STRUCT(UrlInput, (), (name, url, executable))
BOOST_DESCRIBE_STRUCT(UrlOutput, (), (name, url, on_success, on_failure))
BOOST_DESCRIBE_STRUCT(FileRange, (), (path, offset, size, stamp))
BOOST_DESCRIBE_STRUCT(InlineInput, (), (data, digest, suffix, range))
BOOST_DESCRIBE_STRUCT(SourceFile, (), (name, digest, changed))
BOOST_DESCRIBE_STRUCT(Container, (), (image, mounts, runtime))
BOOST_DESCRIBE_STRUCT(ParameterTable, (), (names, values))
BOOST_DESCRIBE_STRUCT(SoftLimit, (), (resource, value))
BOOST_DESCRIBE_STRUCT(StreamOptions, (), (mode, capture, keep_stdout, keep_stderr, at_end))
BOOST_DESCRIBE_STRUCT(ExitRules, (), (no_retry_on, abort_on, abort_result, abort_on_failure))
BOOST_DESCRIBE_STRUCT(Wrapper, (), (program, input, bypass_if_unchanged))
BOOST_DESCRIBE_STRUCT(Edge, (), (parent, child))
BOOST_DESCRIBE_STRUCT(Transfer, (), (from, to, executable, from_subject, to_subject))
BOOST_DESCRIBE_STRUCT(StagingOptions, (), (inputs, outputs, clean_up, directories, attempts, hold))
BOOST_DESCRIBE_STRUCT(GangOptions, (), (timeout, tries, begin))

BOOST_DESCRIBE_STRUCT(TaskSpec, (),
                      (name, after, command, shell, resources, site, own_allocation, pin, priority, retries,
                       throttle, environment, clean_environment, directory, umask, stdin_path, stdin_digest,
                       stdout_path, stderr_path, streams, inputs, outputs, new_files_are_outputs, scratch,
                       bare_scratch, inline_input, warning, soft_limits, cpu_time, may_exceed_memory,
                       literal_braces, search_directory, exit_rules, skip, builtin, wrapper, version,
                       reservation, processes, private_directory, private_variables, private_files,
                       result_suffix, max_memory, max_time, container, source_paths, qos, constraint,
                       url_inputs, url_outputs, command_label))

BOOST_DESCRIBE_STRUCT(JobDescription, (),
                      (command, array, lines, commands, name, project, site, key, resources, pin, priority,
                       retries, max_failures, max_running, hold, after, edges, environment, directory, umask,
                       stdin_path, stdin_digest, stdout_path, stderr_path, inputs, outputs, staging,
                       own_allocation, warning, new_files_are_outputs, after_any, race, from_catalogue,
                       architecture, shell, inherited, sources, soft_limits, submitted_by, tasks, open,
                       throttles, final_task, gang, tasks_digest, streams, cpu_time, may_exceed_memory,
                       literal_braces, search_directory))
struct RestOfJobDescription : JobDescription {};
BOOST_DESCRIBE_STRUCT(RestOfJobDescription, (),
                      (private_directory, private_variables, private_files, run_once, after_failure,
                       after_each, labels, parameters, replace, varying_resources, max_memory, max_time,
                       container, resume, source_paths, mail, qos, constraint, reservation, delegation,
                       part_of, command_label))
template <>
struct MoreMembers<JobDescription> {
    using List = DescribedMembers<RestOfJobDescription>;
};

BOOST_DESCRIBE_STRUCT(NewTasks, (),
                      (defaults, array, lines, commands, tasks, hold, key, inherited, request_id, added_by,
                       parameters, replace, varying_resources, sources))
BOOST_DESCRIBE_STRUCT(AddingTask, (), (index, attempt))

template <>
inline constexpr bool is_overrides<TaskSpec> = true;
template <>
inline constexpr bool is_overrides<TaskResources> = true;

// In JSON a named resource is a field like any other: {"cpus": 2, "solver": 1}.
template <>
inline constexpr const char* json_name<&Resources::named> = other_fields;
template <>
inline constexpr const char* json_name<&TaskResources::named> = other_fields;

// `stdin`, `stdout` and `stderr` are macros, so no member can have these names.
template <>
inline constexpr const char* json_name<&TaskSpec::stdin_path> = "stdin";
template <>
inline constexpr const char* json_name<&TaskSpec::stdout_path> = "stdout";
template <>
inline constexpr const char* json_name<&TaskSpec::stderr_path> = "stderr";
template <>
inline constexpr const char* json_name<&JobDescription::stdin_path> = "stdin";
template <>
inline constexpr const char* json_name<&JobDescription::stdout_path> = "stdout";
template <>
inline constexpr const char* json_name<&JobDescription::stderr_path> = "stderr";

}  // namespace htcgrid
