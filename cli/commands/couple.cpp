#include <algorithm>

#include "cli/commands/job_commands.hpp"
#include "cli/commands/submit_commands.hpp"
#include "cli/display/terminal.hpp"
#include "cli/gateway/htcgridd.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/soft_limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/client/transfer.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/model/validate.hpp"
#include "libhtcgrid/model/work_digest.hpp"
#include "workflow/coupled/launch.hpp"
#include "workflow/reports.hpp"

namespace htcgrid::cli {
namespace {

workflow::CoupledJob read_with_options(const CoupleCommand& command, const JobDescription& given) {
    workflow::CoupledJob job = workflow::read_coupled_job(command.file);
    if (!given.name.empty()) job.name = given.name;
    if (job.name.empty()) job.name = printable(fs::path{command.file}.filename().native().substr(0, 60));
    if (!given.project.empty()) job.project = given.project;
    if (given.resources.time > Duration{}) job.time = given.resources.time;
    job.coupling.timeout = command.timeout.value_or(job.coupling.timeout);
    job.coupling.begin = command.begin;
    validate(job.coupling);
    for (workflow::Component& component : job.components) {
        if (component.site.empty()) component.site = given.site;
    }
    return job;
}

/// Describes the component as a job of its own, whose inputs have been found but not uploaded.
Submission files_of(const workflow::Component& component, const fs::path& directory) {
    Submission files{.job = {.command = {component.program},
                             .environment = component.environment,
                             .directory = directory,
                             .outputs = component.outputs}};
    std::ranges::copy(component.arguments, std::back_inserter(files.job.command));
    std::vector<std::string> paths = component.inputs;
    if (component.brings_program()) paths.push_back(component.program);
    try {
        add_inputs(files, paths);
        validate(files.job);
        if (component.brings_program() && ::access((directory / component.program).c_str(), X_OK) != 0)
            refuse("cannot run {}", quote(component.program), Remedy{"make it executable with chmod +x"});
    } catch (const Error& error) {
        throw about("component " + quote(component.name), error);
    }
    return files;
}

std::vector<InputFile> upload_inputs(api::Gateway& gateway, const Submission& files) {
    std::vector<InputFile> inputs = files.job.inputs;
    for (std::size_t i = 0; i < inputs.size(); ++i)
        inputs[i].digest = api::upload_file(gateway, files.input_sources[i]);
    return inputs;
}

/// Returns the digest that is compared when a key is reused. The tasks themselves cannot serve for that,
/// since the sites' load decides where each component runs.
std::string definition_digest(const std::string& file, const workflow::CoupledJob& job,
                              std::span<const TaskSpec> tasks) {
    FieldDigest digest;
    digest.add(try_read_file(file).value_or("")).add(job.time.count());
    for (const workflow::Component& component : job.components) digest.add(component.site);
    for (const TaskSpec& task : tasks) {
        std::map<std::string, std::string> inputs;
        for (const InputFile& input : task.inputs) inputs[input.name] = input.digest;
        digest.add(inputs);
    }
    return digest.finish();
}

int show_layout(std::span<const TaskSpec> tasks, bool json) {
    api::LayoutReport layout;
    for (const TaskSpec& task : tasks)
        layout.components.push_back({task.name, task.site.value_or(""), task.resources.nodes.value_or(1),
                                     task.processes.value_or(1)});
    print_layout(layout, json);
    return exit_success;
}

}  // namespace

void print_layout(const api::LayoutReport& layout, bool json) {
    std::vector<TableRow> rows{{"COMPONENT", "SITE", "NODES", "PROCESSES"}};
    for (const auto& [name, site, nodes, processes] : layout.components)
        rows.push_back({name, site, std::to_string(nodes), std::to_string(processes)});
    print(json ? api::to_json(layout) + "\n" : format_table(rows));
}

int couple(const CoupleCommand& command, const SubmitOptions& options) {
    const workflow::CoupledJob coupled = read_with_options(command, options.job);
    const fs::path directory = fs::absolute(command.file).lexically_normal().parent_path();
    std::vector<Submission> files;
    files.reserve(coupled.components.size());
    for (const workflow::Component& component : coupled.components)
        files.push_back(files_of(component, directory));

    api::Gateway gateway = api::Gateway::from_environment();
    if (const Home* const home = gateway.transport().home()) ensure_up(*home);
    const std::vector<SiteInfo> sites = gateway.sites();
    Submission submission{.job = {.command = {"couple", fs::path{command.file}.filename()},
                                  .name = coupled.name,
                                  .project = coupled.project,
                                  .key = options.job.key,
                                  .hold = options.job.hold,
                                  .directory = directory}};
    JobDescription& job = submission.job;
    workflow::add_components(job, coupled, workflow::place_components(coupled, sites));
    if (options.dry_run) return show_layout(job.tasks, options.json);

    add_process_context(submission, options, false);
    complete_submission(gateway, submission, options);
    for (std::size_t i = 0; i < files.size(); ++i) job.tasks[i].inputs = upload_inputs(gateway, files[i]);
    job.tasks_digest = definition_digest(command.file, coupled, job.tasks);
    const auto is_remote = [&](const TaskSpec& task) {
        return std::ranges::find(sites, task.site.value_or(""), &SiteInfo::name)->is_remote();
    };
    if (gateway.transport().is_local() && std::ranges::none_of(job.tasks, is_remote))
        job.soft_limits = current_soft_limits();
    return print_id_and_wait(gateway, send_submission(gateway, std::move(submission)), command.wait,
                             options.json);
}

}  // namespace htcgrid::cli
