#include "libhtcgrid/client/sources.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/placeholders.hpp"
#include "libhtcgrid/model/source_names.hpp"
#include "libhtcgrid/model/task_list.hpp"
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

/// This is the time of the last change to the content, the name or the link, which no program can set back.
std::optional<Timestamp> time_of_change(const fs::path& path) {
    std::optional<Timestamp> latest;
    for (const auto read_status : {::stat, ::lstat}) {
        struct stat status{};
        if (read_status(path.c_str(), &status) != 0) return std::nullopt;
        const Timestamp time{std::chrono::seconds{status.st_ctim.tv_sec} +
                             Duration{status.st_ctim.tv_nsec / 1000}};
        latest = std::max(latest.value_or(time), time);
    }
    return latest;
}

/// A file of data may be huge, so it is known by its time alone. A directory has the time of its newest
/// entry.
FoundSource data_source(const std::string& name, const fs::path& path) {
    FoundSource found{.name = name, .path = path, .changed = time_of_change(path)};
    std::error_code ignored;
    if (!fs::is_regular_file(path, ignored) && !fs::is_directory(path, ignored)) return found;
    using enum fs::directory_options;
    std::set<fs::path> followed;
    for (fs::recursive_directory_iterator entry{path, skip_permission_denied | follow_directory_symlink,
                                                ignored};
         entry != end(entry); entry.increment(ignored)) {
        found.changed = std::max(found.changed, time_of_change(*entry));
        // Links may form a loop.
        if (entry->is_symlink(ignored) && !followed.insert(fs::canonical(*entry, ignored)).second)
            entry.disable_recursion_pending();
    }
    if (found.changed) found.digest = std::to_string(found.changed->time_since_epoch().count());
    return found;
}

SourceSearch search_with(const Environment& environment, std::string_view search_path,
                         std::function<void(NamedSource)> on_source) {
    const auto is_runnable = [search_path](const NamedSource& source) {
        const auto found = find_program(source.name, search_path, source.directory);
        std::error_code ignored;
        return found && fs::is_regular_file(source.directory / *found, ignored) &&
               ::access((source.directory / *found).c_str(), X_OK) == 0;
    };
    return {shell_variables(environment, search_path), is_runnable, std::move(on_source)};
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

/// Visits the sources of each task, with their placeholders filled in.
void for_each_source(const JobDescription& job, std::string_view search_path, std::int64_t most_tasks,
                     bool with_data, const std::function<void(NamedSource)>& visit) {
    const fs::path directory = directory_of_tasks(job);
    const Placeholders placeholders = placeholders_of(job);
    SourceSearch search = search_with(job.environment, search_path, [&](NamedSource source) {
        const bool varies = placeholders.occur_in(source.name) ||
                            (source.is_relative_path() && placeholders.occur_in(source.directory.native()));
        if (!varies) return visit(std::move(source));
        const auto visit_filled = [&](const TaskValues& task) {
            const std::string text = text_for(job, task);
            visit({placeholders.fill(source.name, {task.index, text}),
                   placeholders.fill(source.directory.native(), {task.index, text}), source.is_script,
                   source.is_data});
        };
        for_each_task(job, visit_filled, most_tasks);
    });
    search.variables.try_emplace("HOME", working_account().home);

    TaskSpec common{.shell = job.shell,
                    .stdin_path = job.stdin_path,
                    .container = job.container,
                    .source_paths = job.source_paths};
    if (!job.from_catalogue) common.command = job.command;
    search.in_task(common, directory, with_data);

    // In a task's own command a placeholder is plain text, but in its paths it is the task's index.
    TaskValues task;
    search.on_source = [&](NamedSource source) {
        const std::string text = std::to_string(task.index);
        if (source.is_data) source.name = placeholders.fill(source.name, {task.index, text});
        source.directory = placeholders.fill(source.directory.native(), {task.index, text});
        visit(std::move(source));
    };
    const std::int64_t listed =
        std::min(most_tasks, std::max(std::ssize(job.commands), std::ssize(job.tasks)));
    for (task.index = 1; task.index <= listed; ++task.index) {
        if (job.tasks.empty()) {
            search.in_code(job.commands[task.index - 1], directory);
            continue;
        }
        const TaskSpec& own = job.tasks[task.index - 1];
        search.in_task(own.directory ? overlay(common, own) : own, own.directory.value_or(directory),
                       with_data);
    }
}

}  // namespace

FoundSource SourceFinder::file(const std::string& name, const fs::path& path) {
    const auto [entry, is_new] = files_.try_emplace(path.native());
    if (is_new)
        entry->second = {.path = path,
                         .stamp = file_stamp(path),
                         .digest = digest_of_source(path),
                         .changed = time_of_change(path)};
    FoundSource found = entry->second;
    found.name = name;
    return found;
}

std::vector<FoundSource> SourceFinder::in_command(std::span<const std::string> words,
                                                  const fs::path& directory, std::string_view search_path) {
    std::vector<NamedSource> names;
    search_with({}, search_path, [&](NamedSource source) {
        names.push_back(std::move(source));
    }).in_command(words, directory);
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

std::vector<FoundSource> find_sources(const JobDescription& job, std::int64_t most_tasks, bool with_data) {
    const std::string search_path =
        fmt::format("{}{}", job.search_directory ? ".:" : "", search_path_in(job.environment));
    const fs::path directory = directory_of_tasks(job);
    SourceFinder finder;
    std::vector<FoundSource> found;
    std::set<std::string> seen;
    for_each_source(job, search_path, most_tasks, with_data, [&](const NamedSource& source) {
        const std::string name = source.listed_name(directory);
        if (std::ssize(found) == limits::inputs_per_job) {
            if (job.resume)
                fail(ErrorKind::too_large, "the limit for --resume is {} scripts and files",
                     with_commas(limits::inputs_per_job));
            return;
        }
        const auto path = seen.insert(name).second ? path_of_source(source, search_path) : std::nullopt;
        if (!path) return;
        FoundSource file = source.is_data ? data_source(name, *path) : finder.file(name, *path);
        if (!file.digest.empty()) found.push_back(std::move(file));
    });
    return found;
}

std::vector<SourceFile> sources_to_submit(const JobDescription& job) {
    constexpr std::int64_t first_tasks = 1000;
    const bool needs_all = !job.key.empty() || job.resume || !job.source_paths.empty();
    const std::vector<FoundSource> found =
        find_sources(job, needs_all ? limits::lines_per_job : first_tasks, true);
    std::vector<SourceFile> files = names_and_digests(found);
    for (std::size_t position = 0; job.resume && position < files.size(); ++position)
        files[position].changed = found[position].changed;
    return files;
}

std::vector<SourceFile> names_and_digests(std::span<const FoundSource> sources) {
    std::vector<SourceFile> files;
    files.reserve(sources.size());
    for (const FoundSource& source : sources) files.push_back({source.name, source.digest});
    return files;
}

}  // namespace htcgrid
