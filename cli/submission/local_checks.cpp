#include "cli/submission/local_checks.hpp"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "cli/display/terminal.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/container/runtime.hpp"
#include "libhtcgrid/model/placeholders.hpp"
#include "libhtcgrid/model/task_list.hpp"
#include "libhtcgrid/model/task_names.hpp"
#include "libhtcgrid/model/validate.hpp"
#include "workflow/batch/script.hpp"

namespace htcgrid::cli {
namespace {

/// Whether a site's set-up script may put a program on the PATH.
bool has_setup_script(const JobDescription& job, api::Gateway& gateway) {
    if (const Home* const home = gateway.transport().home(); home != nullptr && !home->is_up()) return false;
    return std::ranges::any_of(gateway.sites(), [&](const SiteInfo& site) {
        return site.definition && !site.definition->setup.empty() && site.is_among(job.site);
    });
}

void check_program(const JobDescription& job, api::Gateway& gateway) {
    if (job.command.empty() || job.from_catalogue || job.container) return;
    const std::string& name = job.command.front();
    // A name without a path, in which a space comes before any placeholder, is a whole command in quotes.
    const std::size_t first_mark = name.find_first_of(" /{");
    if (placeholders_of(job).occur_in(name) && (first_mark == std::string::npos || name[first_mark] != ' '))
        return;
    const auto path = job.environment.find("PATH");
    const auto found =
        find_program(name, path == job.environment.end() ? default_search_path : path->second, job.directory);
    if (!found && ::access((fs::path{job.directory} / name).c_str(), F_OK) == 0) {
        refuse(
            "there is no program {} on the PATH; for the file in this directory write ./{}, or for a batch "
            "script --file",
            quote(name), printable(name));
    }
    if (!found && name.find(' ') != std::string::npos) {
        refuse("there is no program {}; no shell is involved, so write each argument apart, or use --shell",
               quote(name));
    }
    if (!found && has_setup_script(job, gateway)) return;
    if (!found)
        refuse("there is no program {} on the PATH", quote(name),
               Remedy{"check its name, or give its full path"});
    const fs::path program = job.directory / *found;
    if (const int error = ::access(program.c_str(), X_OK) == 0 ? 0 : errno) {
        refuse("cannot run {}: {}; {}", quote(name), error_text(error),
               error == EACCES ? "make it executable with chmod +x" : "check the path");
    }
    if (fs::is_directory(program))
        refuse("cannot run {}: it is a directory", quote(name), Remedy{"name a program"});
    if (name.find('/') == std::string::npos || ::access(program.c_str(), R_OK) != 0 ||
        !fs::is_regular_file(program))
        return;
    if (const std::string head = read_piece(program, 0, 4096);
        head.starts_with("#!") && workflow::has_directives(head))
        note(fmt::format("htcgrid: warning: {} has a scheduler's directives, which count only with --file",
                         quote(name)));
}

void check_container_can_run(const JobDescription& job, api::Gateway& gateway) {
    if (!job.container) return;
    const std::string& image = job.container->image;
    if (image.starts_with('/') && !placeholders_of(job).occur_in(image) && ::access(image.c_str(), R_OK) != 0)
        refuse("--container: cannot read {}: {}", quote(image), error_text());
    const auto path = job.environment.find("PATH");
    if (!container::find_runtime(*job.container,
                                 path == job.environment.end() ? default_search_path : path->second) &&
        !has_setup_script(job, gateway))
        refuse("this machine has {} on the PATH, so the container cannot run",
               describe_missing_runtime(*job.container), Remedy{"install one, or load its module"});
}

void check_source_paths(const JobDescription& job) {
    constexpr std::int64_t first_tasks = 1000;
    for (const std::string& pattern : job.source_paths) {
        const auto check = [&](TaskIndex, const std::string& path) {
            if (::access((fs::path{job.directory} / path).c_str(), F_OK) != 0)
                refuse("--source: cannot find {}: {}", quote(path), error_text());
        };
        for_each_path(job, pattern, check, placeholders_of(job).occur_in(pattern) ? first_tasks : 1);
    }
}

void check_stream_files(const JobDescription& job) {
    const fs::path directory = job.directory;
    if (!job.stdin_path.empty() && !placeholders_of(job).occur_in(job.stdin_path)) {
        const fs::path input = directory / job.stdin_path;
        if (::access(input.c_str(), R_OK) != 0)
            refuse("--stdin: cannot read {}: {}", quote(job.stdin_path), error_text());
        if (fs::is_directory(input))
            refuse("--stdin: {} is a directory", quote(job.stdin_path), Remedy{"name a file"});
    }
    for (const std::string& path : {job.stdout_path, job.stderr_path}) {
        if (path.empty() || std::ranges::count(job.outputs, path) > 0) continue;
        // The launcher makes the directories that are missing.
        std::error_code ignored;
        fs::path existing = (directory / path).parent_path();
        while (existing.has_relative_path() && !fs::exists(existing, ignored))
            existing = existing.parent_path();
        if (!fs::is_directory(existing, ignored))
            refuse("cannot write {}: {} is not a directory", quote(path), quote(existing.native()));
        if (fs::is_directory(directory / path, ignored))
            refuse("cannot write {}: it is a directory", quote(path), Remedy{"name a file"});
    }
}

}  // namespace

void check_files(const JobDescription& job, api::Gateway& gateway) {
    if (placeholders_of(job).occur_in(job.directory) || job.directory.starts_with("~/")) return;
    if (std::error_code ignored; !fs::is_directory(job.directory, ignored)) {
        refuse("--cwd: there is no directory {}", quote(job.directory), Remedy{"create it"});
    }
    check_program(job, gateway);
    check_container_can_run(job, gateway);
    check_source_paths(job);
    std::set<std::string_view> checked;
    for (std::size_t position = 0; position < job.tasks.size(); ++position) {
        // A program with a path may be among the task's inputs, or be made by an earlier task.
        const TaskSpec& task = job.tasks[position];
        if (task.command.empty() || task.command.front().find('/') != std::string::npos ||
            !task.environment.empty() || task.builtin == true || task.container || job.container ||
            !checked.insert(task.command.front()).second)
            continue;
        const JobDescription alone{.command = task.command,
                                   .site = job.site,
                                   .environment = job.environment,
                                   .directory = job.directory,
                                   .literal_braces = true};
        with_subject([&] { return describe_task(job, position); }, [&] { check_program(alone, gateway); });
    }

    check_stream_files(job);
}

}  // namespace htcgrid::cli
