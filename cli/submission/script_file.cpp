#include "cli/submission/script_file.hpp"

#include "cli/display/terminal.hpp"
#include "cli/submission/batch_script.hpp"
#include "libhtcgrid/base/encoding.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/task_spec.hpp"
#include "libhtcgrid/model/validate.hpp"
#include "workflow/batch/script.hpp"
#include "workflow/condor/cluster.hpp"
#include "workflow/condor/commands.hpp"
#include "workflow/condor/proc_digest.hpp"

namespace htcgrid::cli {
namespace {

Submission from_batch_script(const std::string& path, const std::string& text, const SubmitOptions& options,
                             api::Gateway& gateway) {
    if (options.job.stdin_path == "-") refuse("a batch script takes no --stdin -", Remedy{"name a file"});
    workflow::Warnings warnings;
    workflow::BatchScript script = workflow::read_batch_script(text, path, current_environment(), warnings);
    Submission submission = workflow::with_location({path}, [&] {
        return batch_submission(std::move(script), options, ScriptCommand::htcgrid, gateway, warnings);
    });
    print_warnings(warnings);
    return submission;
}

void override_resources(wire::ResourceRequest& request, const SubmitOptions& options) {
    request = workflow::request_of(overlay(workflow::resources_of(request, {}), given_resources(options)));
}

/// Describes the first of the submit file's jobs, and how many there are, for a dry run.
void describe_first(const std::vector<wire::Proc>& procs, JobDescription& job) {
    const wire::Program& program = procs.front().program();

    job.command = {program.arguments().begin(), program.arguments().end()};
    job.array = {{1, static_cast<TaskIndex>(procs.size())}};
    job.resources = workflow::resources_of(procs.front().resources(), job.resources);
    if (!program.inherits_environment()) job.environment.clear();
    for (const wire::Variable& variable : program.environment())
        job.environment[variable.name()] = variable.value();
    job.directory = program.directory();
    if (!procs.front().container_image().empty()) job.container = Container{procs.front().container_image()};
    job.stdin_path = program.stdin_path();
    job.stdout_path = program.stdout_path();
    job.stderr_path = program.stderr_path();
    for (const std::string& name : procs.front().inputs()) job.inputs.push_back({name});
    job.outputs = {procs.front().outputs().begin(), procs.front().outputs().end()};
}

/// Returns a digest of the jobs without what they merely inherit, and lists their programs in `job`.
std::string digest_for_key(const std::vector<wire::Proc>& procs, JobDescription& job) {
    FieldDigest digest;
    SourceFinder finder;
    std::map<std::string, std::string> programs;
    for (const wire::Proc& proc : procs) {
        workflow::add_proc(digest, proc);
        digest.add(proc.resources().SerializeAsString()).add(proc.site());
        Environment own;
        for (const wire::Variable& variable : proc.program().environment()) {
            const auto outer = job.environment.find(variable.name());
            if (outer == job.environment.end() || outer->second != variable.value())
                own[variable.name()] = variable.value();
        }
        digest.add(own);
        for (const FoundSource& file : workflow::sources_of(proc, job.environment, finder)) {
            if (!file.digest.empty()) programs[file.path] = file.digest;
        }
    }
    for (const auto& [path, content] : programs) job.sources.push_back({path, content});
    return digest.finish();
}

Submission from_submit_file(const std::string& path, const std::string& text, const SubmitOptions& options,
                            Locality locality) {
    const JobDescription& given = options.job;
    if (!given.command.empty() || !given.array.empty() || given.own_allocation || given.warning ||
        !(given.stdin_path + given.stdout_path + given.stderr_path).empty())
        refuse(
            "an HTCondor submit file takes no program, --array, --nodes, --warn, --stdin, --stdout or "
            "--stderr");
    if (locality == Locality::remote_gateway && !options.dry_run)
        refuse("{} names files of this machine, which a remote gateway cannot see", quote(path),
               Remedy{"make it the one node of a DAG and submit that with 'htcgrid dag', which copies the "
                      "directory to the gateway"});
    Submission submission = workflow_submission(path, options, true);
    JobDescription& job = submission.job;
    workflow::SubmitDescription description = workflow::parse_description(text, {path});
    description.file = path;
    const std::string mark{workflow::cluster_mark};
    workflow::EvaluationContext setting{
        job.directory, job.environment, {{"cluster", mark}, {"clusterid", mark}}};
    if (locality == Locality::remote_site)
        setting.prepended.emplace_back("htcgrid_site", std::exchange(job.site, local_site));
    workflow::SubmitFileCache library{job.directory};
    workflow::Warnings warnings;
    std::vector<wire::Proc> procs =
        workflow::read_procs(description, setting, library, workflow::request_of({}), warnings);
    print_warnings(warnings);
    const bool starts_now = !options.dry_run && !options.starts_later();
    for (wire::Proc& proc : procs) {
        override_resources(*proc.mutable_resources(), options);
        for (const fs::path& file : starts_now ? workflow::missing_files(proc) : std::vector<fs::path>{}) {
            if (file.native().find(mark) == std::string::npos)
                refuse("{}: there is no file {}", printable(path), quote(file.native()));
        }
    }
    if (options.dry_run) {
        describe_first(procs, job);
        return submission;
    }
    // Without a key of the user's, no other submission can have the key that this one gets.
    job.tasks_digest = job.key.empty() ? "none" : digest_for_key(procs, job);
    workflow::add_procs(job, std::move(procs), job.environment);
    workflow::with_location({path}, [&] { validate(job); });
    return submission;
}

}  // namespace

void print_warnings(const workflow::Warnings& warnings) {
    for (const std::string& line : warnings.lines()) note("htcgrid: warning: " + line);
}

Submission workflow_submission(const fs::path& file, const SubmitOptions& options, bool is_local) {
    const JobDescription& given = options.job;
    if (given.container || given.max_memory > 0 || given.max_time > Duration{} || options.resume)
        refuse(
            "{} says what its jobs run and need, so it takes no --container, --resume or range of memory or "
            "time",
            quote(file.native()));
    Submission submission{.job = options.job, .is_dry_run = options.dry_run, .has_sources = true};
    JobDescription& job = submission.job;
    job.command = {std::string{workflow::node_program}, file.filename()};
    if (job.name.empty()) job.name = printable(file.filename().native().substr(0, 60));
    job.directory = task_directory(job);
    add_process_context(submission, options, is_local);
    validate(job);
    return submission;
}

std::optional<Submission> from_script_or_submit_file(const std::string& path, const std::string& content,
                                                     const SubmitOptions& options, api::Gateway& gateway) {
    const std::string text = plain_text(content);
    const std::string name = lower_case(path);
    if (trim(text).empty() && !name.ends_with(".xml")) refuse("{} is empty", quote(path));
    if (trim(text).find_first_of("<&+|(") == 0 || name.ends_with(".rsl") || name.ends_with(".xml")) {
        // A submit file may start with +Attribute = value, and RSL's + is followed by a parenthesis.
        const bool is_attribute = trim(text).starts_with('+') && trim(text).size() > 1 &&
                                  std::isalpha(static_cast<unsigned char>(trim(text)[1])) != 0;
        if (!is_attribute) return std::nullopt;
    }
    const std::string source = path == "-" ? "standard input" : path;
    if (name.ends_with(".dag")) refuse("{} is a workflow", quote(path), Remedy{"use 'htcgrid dag'"});
    if (std::ssize(content) > limits::xml_bytes)
        fail(ErrorKind::too_large, "{} is larger than the limit of {}", printable(source),
             format_size(limits::xml_bytes));
    if (text.find('\0') != std::string::npos)
        refuse("{} is not text", printable(source), Remedy{"to run a program, name it after --"});
    if (name.ends_with(".sh") || trim(text).starts_with("#!") || workflow::has_directives(text))
        return from_batch_script(source, text, options, gateway);
    return from_submit_file(source, text, options, locality_of(options.job, gateway));
}

}  // namespace htcgrid::cli
