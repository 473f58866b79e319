#include "libhtcgrid/client/sources.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/indices.hpp"
#include "libhtcgrid/model/interpreters.hpp"
#include "libhtcgrid/model/placeholders.hpp"
#include "libhtcgrid/model/shell_script.hpp"
#include "libhtcgrid/model/shell_words.hpp"
#include "libhtcgrid/model/validate.hpp"

namespace htcgrid {
namespace {

/// A larger program is identified by its size and time, since each node of a workflow would read it again.
constexpr std::int64_t largest_source_read = 4 * mebibyte;

std::string digest_of_source(const fs::path& path) {
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return "";
    const auto content = status.st_size <= largest_source_read ? try_read_file(path) : std::nullopt;
    return content ? sha256(*content)
                   : fmt::format("{} {}.{}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

/// A name in a command, and how to look for its file.
struct NamedSource {
    std::string name;
    fs::path directory;
    bool is_script = false;  ///< A script's name is a path even if it has no slash.
};

bool is_runnable(const std::string& word, const fs::path& directory, std::string_view search_path) {
    const auto found = find_program(word, search_path, directory);
    std::error_code ignored;
    return found && fs::is_regular_file(directory / *found, ignored) &&
           ::access((directory / *found).c_str(), X_OK) == 0;
}

/// The variables by which a shell would find files, in a task with that environment.
ShellVariables shell_variables(Environment environment, std::string_view search_path) {
    environment["PATH"] = search_path;
    environment["PWD"] = ".";  // As a relative path it follows each `cd`, and each task's own directory.
    return environment;
}

void collect_source_names_in_code(std::string_view code, fs::path directory, const ShellVariables& variables,
                                  std::vector<NamedSource>& names);

void collect_source_names(std::span<const std::string> words, const fs::path& directory,
                          const ShellVariables& variables, std::vector<NamedSource>& names) {
    if (words.empty()) return;
    names.push_back({words.front(), directory});
    // Each wrapper has options of its own, so its program is taken to be the next word that can be run.
    for (std::size_t at = 1; at < words.size() && is_wrapper(names.back().name); ++at) {
        if (is_runnable(words[at], directory, search_path_in(variables)))
            names.push_back({words[at], directory});
    }
    for (const InterpreterCall& call : find_interpreters(words)) {
        if (call.script && words[*call.script - 1] == "-m") {
            names.push_back({replace_all(words[*call.script], ".", "/") + ".py", directory, true});
        } else if (call.script &&
                   (call.program == 0 || !words[call.program - 1].starts_with("--") || call.is_certain)) {
            // In `tool --language python data.txt` the data is no script.
            names.push_back({words[*call.script], directory, true});
        }
        if (call.is_posix_shell && !call.code.empty())
            collect_source_names_in_code(words[call.code.front()], directory, variables, names);
    }
}

void collect_source_names_in_code(std::string_view code, fs::path directory, const ShellVariables& variables,
                                  std::vector<NamedSource>& names) {
    for (const auto& [words, input_file] : simple_commands(code, variables)) {
        if (words.size() == 2 && words.front() == "cd") directory /= words.back();
        collect_source_names(words, directory, variables, names);
        if (!input_file.empty() && runs_its_input(words)) names.push_back({input_file, directory, true});
    }
}

std::optional<fs::path> path_of_source(const NamedSource& source, std::string_view search_path) {
    if (source.name.starts_with("~/")) return working_account().home + source.name.substr(1);
    const auto found =
        source.is_script ? source.name : find_program(source.name, search_path, source.directory);
    return found ? std::optional{source.directory / *found} : std::nullopt;
}

fs::path directory_of_tasks(const JobDescription& job) {
    if (job.directory.empty()) return working_account().home;
    return job.directory.starts_with("~/") ? working_account().home + job.directory.substr(1) : job.directory;
}

std::vector<NamedSource> job_source_names(const JobDescription& job, const fs::path& directory,
                                          std::string_view search_path) {
    ShellVariables variables = shell_variables(job.environment, search_path);
    if (!variables.contains("HOME")) variables["HOME"] = working_account().home;
    std::vector<NamedSource> names;
    if (!job.from_catalogue) collect_source_names(job.command, directory, variables, names);
    if (!job.shell.empty()) collect_source_names_in_code(job.shell, directory, variables, names);
    for (const std::string& code : job.commands)
        collect_source_names_in_code(code, directory, variables, names);
    for (const TaskSpec& task : job.tasks) {
        const fs::path own_directory = task.directory.value_or(directory);
        collect_source_names(task.command, own_directory, variables, names);
        collect_source_names_in_code(task.shell, own_directory, variables, names);
    }
    if (!job.stdin_path.empty() && runs_its_input(job.command))
        names.push_back({job.stdin_path, directory, true});
    return names;
}

bool differs_by_task(const JobDescription& job, const NamedSource& source) {
    const bool depends_on_directory =
        !source.name.starts_with('/') && (source.is_script || source.name.find('/') != std::string::npos);
    return has_many_tasks(job) && job.commands.empty() &&
           (has_placeholder(source.name) ||
            (depends_on_directory && has_placeholder(source.directory.native())));
}

}  // namespace

FoundSource SourceFinder::file(const std::string& name, const fs::path& path) {
    const auto [entry, is_new] = files_.try_emplace(path.native());
    if (is_new) entry->second = {.path = path, .stamp = file_stamp(path), .digest = digest_of_source(path)};
    FoundSource found = entry->second;
    found.name = name;
    return found;
}

std::vector<FoundSource> SourceFinder::in_command(std::span<const std::string> words,
                                                  const fs::path& directory, std::string_view search_path) {
    std::vector<NamedSource> names;
    collect_source_names(words, directory, shell_variables({}, search_path), names);
    std::vector<FoundSource> found;
    for (const NamedSource& source : names) {
        // Only the shell knows which file a name with a variable in it means.
        if (source.name.find('$') != std::string::npos && source.name != words.front()) continue;
        if (const auto path = path_of_source(source, search_path)) found.push_back(file(source.name, *path));
    }
    return found;
}

std::string_view search_path_in(const Environment& environment) {
    const auto path = environment.find("PATH");
    return path == environment.end() ? default_search_path : std::string_view{path->second};
}

std::vector<FoundSource> find_sources(const JobDescription& job) {
    const std::string search_path =
        fmt::format("{}{}", job.search_directory ? ".:" : "", search_path_in(job.environment));
    const fs::path directory = directory_of_tasks(job);
    SourceFinder finder;
    std::vector<FoundSource> found;
    std::set<std::string> seen;
    const auto add = [&](const NamedSource& source) {
        // The same name may mean another file after a `cd`, or in another task's directory.
        const bool is_here = source.directory == directory || source.name.starts_with('/') ||
                             (!source.is_script && source.name.find('/') == std::string::npos);
        const std::string name = is_here ? source.name : (source.directory / source.name).native();
        if (std::ssize(found) == limits::inputs_per_job || !seen.insert(name).second) return;
        if (const auto path = path_of_source(source, search_path)) found.push_back(finder.file(name, *path));
        if (!found.empty() && found.back().digest.empty()) found.pop_back();
    };
    const std::vector<IndexRange> indices = indices_of(job);
    for (const NamedSource& source : job_source_names(job, directory, search_path)) {
        if (!differs_by_task(job, source)) {
            add(source);
            continue;
        }
        for (const IndexRange& range : indices) {
            for (std::int64_t i = 0; i < std::min(size_of(range), limits::inputs_per_job); ++i) {
                add({path_for_task(job, source.name, index_at(range, i)),
                     path_for_task(job, source.directory.native(), index_at(range, i)), source.is_script});
            }
        }
    }
    return found;
}

std::vector<SourceFile> names_and_digests(std::span<const FoundSource> sources) {
    std::vector<SourceFile> files;
    files.reserve(sources.size());
    for (const FoundSource& source : sources) files.push_back({source.name, source.digest});
    return files;
}

}  // namespace htcgrid
