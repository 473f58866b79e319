#include "cli/submission/submission.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "cli/display/terminal.hpp"
#include "cli/gateway/htcgridd.hpp"
#include "cli/submission/environment.hpp"
#include "cli/submission/job_file.hpp"
#include "cli/submission/line_file.hpp"
#include "cli/submission/local_checks.hpp"
#include "cli/submission/parameters.hpp"
#include "cli/submission/script_file.hpp"
#include "cli/submission/task_file.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/base/soft_limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/own_account.hpp"
#include "libhtcgrid/model/catalogue.hpp"
#include "libhtcgrid/model/interpreters.hpp"
#include "libhtcgrid/model/placeholders.hpp"
#include "libhtcgrid/model/stages.hpp"
#include "libhtcgrid/model/task_fields.hpp"
#include "libhtcgrid/model/task_list.hpp"
#include "libhtcgrid/model/task_spec.hpp"
#include "libhtcgrid/model/validate.hpp"

namespace htcgrid::cli {
namespace {

bool varies(const JobDescription& job, const std::string& text) {
    return placeholders_of(job).occur_in(text);
}

bool is_relative(const std::string& path) {
    return !path.empty() && !path.starts_with('/');
}

void add_tasks(JobDescription& job, const SubmitOptions& options) {
    if (options.program) {
        job.command.insert(job.command.begin(), *options.program);
        job.from_catalogue = true;
    }
    if (options.commands && !job.command.empty())
        refuse("--commands takes no program: each line is a command");
    if (options.given.contains("--shell") && !job.command.empty())
        refuse("--shell takes no program", Remedy{"put the whole command in one pair of quotes"});
    const bool is_empty_open_job = job.open && job.array.empty() && !options.each_line &&
                                   options.params.empty() && options.tables.empty();
    if (!options.commands && !options.tasks && !is_empty_open_job && job.command.empty() &&
        job.shell.empty()) {
        refuse("name a program to run, as in: htcgrid run --array 1-10 -- echo {{}}");
    }
    const auto reads_stdin = [](const std::string& param) { return param.ends_with("=@-"); };
    const std::array<std::optional<std::string>, 4> files{job.stdin_path, options.each_line, options.commands,
                                                          options.tasks};
    if (std::ranges::count(files, "-") + std::ranges::count(options.tables, "-") +
            std::ranges::count_if(options.params, reads_stdin) >
        1)
        refuse("standard input cannot hold both the lines and --stdin, or two lists",
               Remedy{"put one in a file"});
    add_parameters(job, options);
    if (options.commands) job.commands = read_lines(*options.commands, Comments::skip);
    if (options.each_line) job.lines = read_lines(*options.each_line, Comments::keep);
}

/// As with xargs, a line that is given no place becomes the last argument.
void place_line(JobDescription& job, const SubmitOptions& options) {
    const auto has_placeholder = [&](const std::string& text) { return varies(job, text); };
    if (!job.lines.empty() && job.shell.empty() && std::ranges::none_of(job.command, has_placeholder) &&
        std::ranges::none_of(options.inputs, has_placeholder) && !has_value_beside_command(job))
        job.command.push_back(placeholders_of(job).plain());
}

void warn_of_parallels_syntax(const JobDescription& job) {
    const auto is_list_mark = [](const std::string& word) { return word == ":::" || word == "::::"; };
    const auto is_parallel = [](const std::string& word) { return word.ends_with("parallel"); };
    if (std::ranges::any_of(job.command, is_list_mark) && std::ranges::none_of(job.command, is_parallel))
        note(
            "htcgrid: warning: ::: is passed to the program as it is; for a task for each value, use "
            "--param");
}

void warn_of_plain_braces(const JobDescription& job, const SubmitOptions& options) {
    if (!job.replace.empty() || (job.lines.empty() && job.array.empty())) return;
    for (const std::string& assignment : options.variables) {
        if (assignment.find(placeholder) == std::string::npos) continue;
        note(fmt::format(
            "htcgrid: warning: with an array or lines, {{}} in --env stays as it is. For the {}, write {}",
            job.lines.empty() ? "index" : "line", job.lines.empty() ? "{#}" : "@@ and add --replace @@"));
        return;
    }
}

/// A task that runs in a scratch directory also needs the files at its relative paths to be staged.
void add_staged_files(Submission& submission, const SubmitOptions& options) {
    std::vector<std::string> inputs = options.inputs;
    JobDescription& job = submission.job;
    if (varies(job, job.directory))
        refuse("--cwd cannot hold {{}} when files are copied with --input or --output");
    for (const std::string& output : job.outputs) {
        if (output.find('*') == std::string::npos) continue;
        refuse("--output takes no patterns such as {}", quote(output),
               Remedy{"name each file, or a directory that holds them"});
    }
    const auto needs_staging = [](const std::string& path, std::string_view what) {
        if (is_relative(path) && !stays_inside(path)) {
            refuse("with --input or --output a task runs in a scratch directory, where {} {} cannot be found",
                   what, quote(path), Remedy{"give its absolute path"});
        }
        return is_relative(path);
    };
    const std::string program = job.command.empty() ? "" : job.command.front();
    // A file from outside the directory is known in the scratch directory by its last name alone.
    const auto is_program = [&](const std::string& path) {
        return !stays_inside(path) && fs::path{path}.filename() == fs::path{program}.lexically_normal();
    };
    if (program.find('/') != std::string::npos && needs_staging(program, "the program") &&
        std::ranges::none_of(inputs, is_program))
        inputs.push_back(program);
    if (needs_staging(job.stdin_path, "--stdin")) inputs.push_back(job.stdin_path);
    for (const std::string& path : {job.stdout_path, job.stderr_path}) {
        if (needs_staging(path, "the file") && std::ranges::count(job.outputs, path) == 0)
            job.outputs.push_back(path);
    }
    with_subject([&] { return options.inputs_option; }, [&] { add_inputs(submission, inputs); });
}

void warn_if_program_not_staged(const JobDescription& job, const SubmitOptions& options) {
    if (job.command.empty() || job.from_catalogue) return;
    const std::string& name = job.command.front();
    if (is_relative(name) && name.find('/') != std::string::npos && ::access(name.c_str(), X_OK) == 0)
        note(
            fmt::format("htcgrid: warning: {0} is looked for in your home directory at that site; to send "
                        "the local file, add {1} {0}",
                        printable(name), options.inputs_option));
}

void check_needs_no_delegation(const JobDescription& job) {
    if (!job.staging || job.environment.contains("X509_USER_PROXY")) return;
    for (const StageTask& task : stage_tasks(job)) {
        if (std::ranges::any_of(transfers_of(job.staging.value_or(StagingOptions{}), task.stage),
                                uses_gridftp))
            refuse(
                "the {} uses gsiftp, and a remote gateway gets your proxy only from globusrun or 'htcgrid-ws "
                "-submit -S'",
                name_of(task.stage));
    }
}

void check_given_directory(const JobDescription& job, std::span<const std::string> assignments) {
    for (const std::string& assignment : assignments) {
        if (!assignment.starts_with("PWD=")) continue;
        const std::string value = assignment.substr(assignment.find('=') + 1);
        if (std::error_code ignored; value != job.directory && !fs::equivalent(value, job.directory, ignored))
            refuse("htcgrid sets PWD to the task's directory, so it cannot be given", Remedy{"use --cwd"});
    }
}

/// A remote site in the settings file leaves no other trace until the gateway first starts, so that file is
/// searched too.
bool may_have_remote_sites(const Home& home) {
    if (std::error_code ignored; fs::exists(home.connections(), ignored)) return true;
    const std::string settings = lower_case(try_read_file(home.settings()).value_or(""));
    return settings.find("ssh") != std::string::npos || settings.find("condor") != std::string::npos;
}

std::vector<Submission> from_file(const std::string& file, const SubmitOptions& options,
                                  api::Gateway& gateway) {
    if (!options.inputs.empty() || !options.job.outputs.empty())
        refuse("--file takes no --input or --output", Remedy{"let the file stage them"});
    if (!options.job.varying_resources.empty()) refuse("--file takes no placeholders in its resources");
    const std::string content = read_job_text(file);
    if (auto script = from_script_or_submit_file(file, content, options, gateway))
        return {std::move(*script)};
    if (!options.job.command.empty()) refuse("--file takes no program: the file names it");
    const Home* const home = gateway.transport().home();
    const api::AccountInfo account = home != nullptr ? own_account_info(*home) : gateway.account();
    const JobDescription place{.directory = options.job.directory};
    std::string base = place.directory.empty() ? account.home : place.directory;
    const bool is_local = locality_of(options.job, gateway) == Locality::here;
    if (is_local) base = task_directory(place);
    std::vector<Submission> submissions;
    auto [jobs, is_dry_run] = read_job_file(file, content, options, account, base);
    for (JobDescription& job : jobs) {
        submissions.push_back({.job = std::move(job), .is_dry_run = is_dry_run || options.dry_run});
        // The file may name a site itself.
        const std::string& site = submissions.back().job.site;
        add_process_context(submissions.back(), options,
                            locality_of({.site = site}, gateway) == Locality::here);
        validate(submissions.back().job);
        if (!is_local) check_needs_no_delegation(submissions.back().job);
    }
    return submissions;
}

}  // namespace

TaskResources given_resources(const SubmitOptions& options) {
    const Resources& values = options.job.resources;
    TaskResources given = difference({}, values);
    for_each_common_member<TaskResources, Resources>([&](auto override, auto member, const char* name) {
        if (options.given.contains(fmt::format("--{}", name))) given.*override = values.*member;
    });
    return given;
}

Locality locality_of(const JobDescription& job, api::Gateway& gateway) {
    if (!gateway.transport().is_local()) return Locality::remote_gateway;
    // Without remote sites, which is the usual case, there is no need to ask the gateway.
    const Home* const home = gateway.transport().home();
    if (home == nullptr || !may_have_remote_sites(*home)) return Locality::here;
    ensure_up(*home);
    return api::may_run_at_remote_site(gateway, job) ? Locality::remote_site : Locality::here;
}

std::string task_directory(const JobDescription& job) {
    std::error_code error;
    const fs::path here = fs::current_path(error);
    if (job.directory.starts_with('/')) return job.directory;
    if (error)
        refuse("the current directory is gone ({})", error.message(),
               Remedy{"change to another, or give --cwd"});
    if (varies(job, here))
        refuse("the current directory has {{}} in its name, which would be replaced as a placeholder",
               Remedy{"change to another directory"});
    if (placeholders_of(job).begin(job.directory)) {
        std::set<bool> are_relative;
        for_each_path(
            job, job.directory,
            [&](TaskIndex, const std::string& path) { are_relative.insert(is_relative(path)); },
            limits::lines_per_job);
        if (are_relative.size() > 1)
            refuse("--cwd begins with a placeholder, so its values must be all absolute or all relative");
        if (are_relative.contains(false)) return job.directory;
    }
    return job.directory.empty() ? here : here / job.directory;
}

void anchor_container(std::optional<Container>& container, const fs::path& directory) {
    if (!container) return;
    std::string& image = container->image;
    std::error_code ignored;
    const bool is_file = image.starts_with('.') ||
                         is_listed(fs::path{image}.extension().native(), ".sif .simg .sqsh .img .tar") ||
                         fs::exists(directory / image, ignored);
    if (is_file && is_relative(image) && !image.starts_with("~/") && image.find(':') == std::string::npos)
        image = (directory / image).lexically_normal();
    for (std::string& mount : container->mounts) {
        const std::size_t colon = std::min(mount.find(':'), mount.size());
        if (is_relative(mount))
            mount = (directory / mount.substr(0, colon)).lexically_normal().native() + mount.substr(colon);
    }
}

std::string relative_to_home(const std::string& directory) {
    return is_relative(directory) && !directory.starts_with("~/") ? "~/" + directory : directory;
}

void add_process_context(Submission& submission, const SubmitOptions& options, bool is_local) {
    JobDescription& job = submission.job;
    job.umask = ::umask(0);
    ::umask(job.umask);
    const Environment own = current_environment();
    apply_assignments(job.environment, options.variables, own);
    check_given_directory(job, options.variables);
    submission.runs_here = is_local;
    if (is_local) job.soft_limits = current_soft_limits();
    if (is_local && !options.clean_environment) {
        for (const auto& variable : inheritable(own)) {
            if (job.environment.insert(variable).second) job.inherited.push_back(variable.first);
        }
    }
    submission.copies_stdin = job.stdin_path == "-";
    if (submission.copies_stdin) job.stdin_path.clear();
}

Submission submission_from_options(const SubmitOptions& options, api::Gateway& gateway) {
    Submission submission{.job = options.job, .is_dry_run = options.dry_run};
    JobDescription& job = submission.job;
    add_tasks(job, options);
    const bool stages_files = !options.inputs.empty() || !job.outputs.empty();
    job.new_files_are_outputs = stages_files;  // This stands in for the inputs, which are added later.
    const Locality locality = options.is_into_own_job ? Locality::here : locality_of(job, gateway);
    job.new_files_are_outputs = options.job.new_files_are_outputs;
    const bool is_local = locality == Locality::here;
    // Files are staged from the current directory, whatever --cwd means on a remote gateway.
    if (locality == Locality::remote_gateway) job.directory.clear();
    if (stages_files || (is_local && !job.directory.starts_with("~/"))) job.directory = task_directory(job);
    add_process_context(submission, options, is_local);
    place_line(job, options);
    warn_of_plain_braces(job, options);
    warn_of_parallels_syntax(job);

    if (is_local && job.container) anchor_container(job.container, task_directory({}));
    if (stages_files) add_staged_files(submission, options);
    if (locality == Locality::remote_gateway) job.directory = options.job.directory;
    if (locality == Locality::remote_site) job.directory = relative_to_home(job.directory);
    if (options.tasks) add_tasks_from_file(submission, *options.tasks, is_local);
    validate(job, options.into ? assumed_earlier_tasks(job) : EarlierTasks{});
    if (!is_local && !stages_files && job.directory.empty()) warn_if_program_not_staged(job, options);
    if (is_local && !options.starts_later()) check_files(job, gateway);
    return submission;
}

std::vector<Submission> prepare_submissions(const SubmitOptions& options, api::Gateway& gateway) {
    if (options.file) return from_file(*options.file, options, gateway);
    std::vector<Submission> one;
    one.push_back(submission_from_options(options, gateway));
    return one;
}

}  // namespace htcgrid::cli
