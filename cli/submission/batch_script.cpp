#include "cli/submission/batch_script.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "cli/gateway/htcgridd.hpp"
#include "cli/submission/environment.hpp"
#include "cli/submission/job_file.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/own_account.hpp"
#include "libhtcgrid/client/own_task.hpp"
#include "libhtcgrid/model/indices.hpp"
#include "libhtcgrid/model/interpreters.hpp"
#include "libhtcgrid/model/task_fields.hpp"
#include "libhtcgrid/model/validate.hpp"
#include "workflow/batch/prologue.hpp"
#include "workflow/batch/site_fit.hpp"

namespace htcgrid::cli {
namespace {

using workflow::BatchScript;
using workflow::Dialect;

/// A dry run does not start the gateway, and so may have to do without.
std::optional<workflow::GatewayOffer> offer_for(const BatchScript& script, bool is_dry_run,
                                                api::Gateway& gateway) {
    if (!workflow::depends_on_sites(script)) return std::nullopt;
    if (const Home* const home = gateway.transport().home()) {
        if (is_dry_run && !home->is_up()) return std::nullopt;
        ensure_up(*home);
    }
    workflow::GatewayOffer offer{gateway.sites()};
    if (!script.site_needs.empty()) offer.pools = gateway.pools().resources;
    return offer;
}

void check_partitions_exist(const BatchScript& script, std::span<const SiteInfo> sites) {
    for (const std::string& queue : script.queues) {
        const auto is_it = [&](const SiteInfo& site) {
            return site.is_open() && site.is_among("") && workflow::has_queue(site, queue);
        };
        if (std::ranges::none_of(sites, is_it))
            refuse("invalid partition specified: {}; 'sinfo' lists them", printable(queue));
    }
}

void add_inherited(JobDescription& job, const std::string& name, const std::string& value) {
    if (job.environment.try_emplace(name, value).second) job.inherited.push_back(name);
}

/// Other jobs do not inherit these variables, since they may describe an outer job. A scheduler passes them
/// on, so a script gets them if the user has set them.
void add_scheduler_settings(const BatchScript& script, const Environment& own, JobDescription& job) {
    const bool is_in_task = own_task().has_value();
    const bool is_in_job = is_in_task || own.contains("SLURM_JOB_ID");
    for (const auto& [name, value] : own) {
        const bool is_for_steps = !is_in_job && (name.starts_with("SLURM_") || name.starts_with("SRUN_"));
        const bool is_threads = name == "OMP_NUM_THREADS" && script.inherits_environment &&
                                (!is_in_task || changed_within_task().contains(name));
        // With these the script's own commands find the gateway.
        if (is_for_steps || is_threads || is_listed(name, "HTCGRID_HOME HTCGRID_URL"))
            add_inherited(job, name, value);
    }
}

void add_script_environment(BatchScript& script, Submission& submission, SubmitOptions& options,
                            bool is_local) {
    const Environment own = current_environment();
    options.clean_environment = options.clean_environment || !script.inherits_environment;
    // The schedulers pass over a name that is not set.
    std::erase_if(script.passed_variables, [&](const std::string& entry) {
        return entry.find('=') == std::string::npos && !own.contains(entry);
    });
    options.variables.insert(options.variables.begin(), script.passed_variables.begin(),
                             script.passed_variables.end());
    add_process_context(submission, options, is_local);
    JobDescription& job = submission.job;
    if (is_local && script.dialect != Dialect::none && !options.given.contains("--clean-env"))
        add_scheduler_settings(script, own, job);
    for (const auto& [name, value] : workflow::submitter_context(script, own, host_name())) {
        add_inherited(job, name, value);
        job.environment[name] = value;
    }
    if (const auto& kept = script.propagated_limits)
        std::erase_if(job.soft_limits, [&](const SoftLimit& limit) {
            return std::ranges::count(*kept, name_of(limit.resource)) == 0;
        });
}

/// Slurm leaves these two unset unless their options are given. `submit --file` sets them for a script that
/// has no default of its own for them.
void add_counts_that_script_expects(BatchScript& script) {
    for (const auto& [name, count] : {std::pair<std::string, int>{"SLURM_NTASKS", script.layout.ranks},
                                      {"SLURM_CPUS_PER_TASK", script.request.cpus_per_rank}}) {
        const auto is_followed_by = [&, &variable = name](const char* text) {
            return script.text.find(variable + text) != std::string::npos;
        };
        if (script.mentions(name) && std::ranges::none_of(std::array{"-", ":-", "=", ":="}, is_followed_by))
            script.variables.try_emplace(name, std::to_string(count));
    }
}

/// Under Slurm each task would empty the file, and so lose the output of the others too.
void warn_of_earlier_output(const BatchScript& script, workflow::Warnings& warnings) {
    if (script.appends || size_of(indices_of(script.job)) == 1) return;
    for (const std::string& path : {script.stdout_pattern, script.stderr_pattern}) {
        std::error_code error;
        if (fs::file_size(fs::path{script.job.directory} / path, error) > 0 && !error)
            warnings.add({},
                         fmt::format("the tasks append their output to what {} already holds", quote(path)));
    }
}

/// squeue and scontrol show these.
void add_slurm_labels(BatchScript& script) {
    const std::initializer_list<std::pair<const char*, std::string>> labels{
        {"ntasks", std::to_string(script.layout.ranks)},
        {"cpus-per-task", std::to_string(script.request.cpus_per_rank)},
        {"partition", fmt::format("{}", fmt::join(script.queues, ","))},
        {"stdin", script.stdin_pattern},
        {"stdout", script.stdout_pattern},
        {"stderr", script.stderr_pattern}};
    for (const auto& [name, text] : labels) {
        if (!text.empty()) script.job.labels[name] = text;
    }
}

}  // namespace

fs::path slurm_commands_in(const fs::path& prefix) {
    return prefix / "libexec/htcgrid/slurm";
}

Submission batch_submission(BatchScript script, SubmitOptions options, ScriptCommand command,
                            api::Gateway& gateway, workflow::Warnings& warnings) {
    const Locality locality = locality_of(options.job, gateway);
    const bool is_local = locality == Locality::here;
    script.job.site = options.job.site;
    const std::optional<workflow::GatewayOffer> offer = offer_for(script, options.dry_run, gateway);
    if (offer && command == ScriptCommand::sbatch) check_partitions_exist(script, offer->sites);
    workflow::fit_to_sites(script, offer, warnings);
    if (!options.job.stdin_path.empty()) script.stdin_pattern = std::exchange(options.job.stdin_path, {});
    apply_options(script.job, options);
    workflow::adopt_resources(script);

    Submission submission{.job = std::move(script.job),
                          .is_dry_run = options.dry_run,
                          .has_sources = true,
                          .after_names = script.after_names};
    JobDescription& job = submission.job;
    if (!options.job.directory.empty()) job.directory = options.job.directory;
    if (locality == Locality::remote_site) job.directory = relative_to_home(job.directory);
    if (is_local) job.directory = task_directory(job);
    if (is_local && !fs::is_directory(job.directory))
        refuse("there is no directory {}", quote(job.directory));
    if (is_local && job.container) anchor_container(job.container, task_directory({}));
    add_script_environment(script, submission, options, is_local);
    if (script.dialect == Dialect::slurm && locality != Locality::remote_site) {
        const fs::path prefix = is_local ? installation_prefix() : fs::path{gateway.account().location};
        add_inherited(job, workflow::slurm_commands_variable, slurm_commands_in(prefix));
    }
    job.private_directory = true;

    script.job = std::move(job);
    if (is_local) warn_of_earlier_output(script, warnings);
    if (script.dialect == Dialect::slurm) add_slurm_labels(script);
    if (script.dialect == Dialect::slurm && command == ScriptCommand::htcgrid)
        add_counts_that_script_expects(script);
    std::vector<std::string> words =
        workflow::batch_command(script, is_local ? task_directory({}) : script.job.directory);
    script.job.command_label = "a batch script";
    words.insert(words.end(), options.job.command.begin(), options.job.command.end());
    if (workflow::script_source(script) == workflow::ScriptSource::standard_input)
        submission.script = std::move(script.text);
    job = std::move(script.job);
    job.command = std::move(words);
    validate(job);
    return submission;
}

}  // namespace htcgrid::cli
