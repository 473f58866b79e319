// How the description of one task is put together. The tasks that were added to a job together have a
// SharedSpec, and each may have a TaskSpec of its own that overrides it. `resolve` combines the two.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <htcgrid/job.hpp>

#include "libhtcgrid/model/placeholders.hpp"

namespace htcgrid {

/// What replaces {}.
enum class Placeholder { none, index, name };

/// Where one site keeps a program of its catalogue.
struct SiteProgram {
    std::string site;
    std::string path;
    std::string setup;
};

struct SharedSpec {
    /// Its command is ready to run, so it has no `shell`. Its variables are in `environment` instead, since
    /// they are many and would be copied for every task.
    TaskSpec defaults;
    std::map<std::string, std::string> environment;
    Placeholder in_arguments = Placeholder::none;
    Placeholder in_paths = Placeholder::none;
    std::vector<SiteProgram> programs;  ///< The one of the launcher's site replaces the first argument.
    std::string token;                  ///< A random text that tells this job from any other with its number.
    bool has_one_task = false;
    bool is_array = false;
    /// The files for streams that several of the tasks name, in order. Any other file that a task names for
    /// itself is its own. If this is absent, every such file is taken to be shared.
    std::optional<std::vector<std::string>> shared_files{};
    /// The names of the variables that the user gave for the job. The others were inherited.
    std::vector<std::string> given_variables{};
    std::map<std::string, std::string> labels{};

    Placeholders placeholders = Placeholders();
    // These two are the members of TaskArguments that go with the command.
    std::vector<std::size_t> fixed_arguments{};
    std::string shell{};
    std::vector<std::string> varying_variables{};  ///< The names of the variables that have placeholders.
    /// Whether the tasks get their values even if the command has no placeholder.
    bool has_value_beside_command = false;
};

/// The members that a job has in common with a task, where they differ from those of an empty job.
[[nodiscard]] TaskSpec defaults_of(const JobDescription& job);
/// The job whose tasks all have this description. It is the inverse of `defaults_of`.
[[nodiscard]] JobDescription job_with_defaults(const TaskSpec& defaults);

[[nodiscard]] TaskSpec overlay(TaskSpec base, const TaskSpec& overrides);
[[nodiscard]] Resources overlay(Resources base, const TaskResources& overrides);
/// The overrides that turn `base` into `wanted`.
[[nodiscard]] TaskResources difference(const Resources& base, const Resources& wanted);

/// What the job's tasks share, but for the programs and the token, which the store adds.
[[nodiscard]] SharedSpec shared_spec_of(const JobDescription& job);

/// How a task writes the file of one of its streams.
enum class StreamMode {
    replace,  ///< The file is this task's own, and each attempt empties it.
    live,     ///< The output is appended as it comes.
    shared,   ///< Other tasks write the file too, so the output is appended after the task has ended.
};

/// What tells one task from the others that have the same SharedSpec.
struct TaskValues {
    TaskIndex index = 0;
    std::string name{};  ///< Its name, its line, or its parameters' values with a NUL between them.
    std::string inline_input_path{};  ///< Where its inline input will be, if it has one.
    std::string result_path{};        ///< Where it is to write its result, if it has a `result_suffix`.
};

struct ResolvedTask {
    TaskSpec spec;  ///< It has no placeholders left. Its variables go over those of the SharedSpec.
    StreamMode stdout_mode = StreamMode::replace;
    StreamMode stderr_mode = StreamMode::replace;
};

/// The task's description before its placeholders are filled in.
[[nodiscard]] TaskSpec combine(const SharedSpec& shared, const TaskSpec& own);
[[nodiscard]] ResolvedTask resolve(const SharedSpec& shared, const TaskSpec& own, const TaskValues& values);

/// Returns the text that fills in a placeholder of that kind.
[[nodiscard]] std::string text_for(Placeholder kind, const TaskValues& values);

/// The sum is kept within the limits of a priority.
[[nodiscard]] int add_priorities(int base, int offset);

[[nodiscard]] bool uses_scratch(const TaskSpec& task);
/// It is zero if the task has no limit.
[[nodiscard]] std::int64_t memory_limit_of(const TaskSpec& task);
/// The digests of the uploaded files that the task needs.
[[nodiscard]] std::vector<std::string> digests_of(const TaskSpec& task);

}  // namespace htcgrid
