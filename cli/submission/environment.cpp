#include "cli/submission/environment.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/gpus.hpp"
#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/validate.hpp"

namespace htcgrid::cli {
namespace {

using Words = std::initializer_list<std::string_view>;

bool describes_outer_job(std::string_view name) {
    // These say where a scheduler or a gateway is, which a task may need in order to submit more.
    if (is_one_of(name,
                  {"SLURM_CONF", "SGE_ROOT", "SGE_CELL", "PBS_CONF_FILE", "HTCGRID_HOME", "HTCGRID_URL"})) {
        return false;
    }
    const Words prefixes{"SLURM_",   "SLURMD_",   "SRUN_", "PBS_",  "SGE_",       "COBALT_", "LSB_",
                         "_CONDOR_", "FLUX_JOB_", "PMI_",  "PMIX_", "OMPI_COMM_", "HTCGRID_"};
    return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); }) ||
           is_gpu_variable(name) || is_one_of(name, {"OMP_NUM_THREADS", "GPU_DEVICE_ORDINAL"});
}

bool is_inside_batch_job(const Environment& environment) {
    const Words markers{"SLURM_JOB_ID", "PBS_JOBID", "SGE_TASK_ID",
                        "COBALT_JOBID", "LSB_JOBID", "_CONDOR_SCRATCH_DIR"};
    return std::ranges::any_of(
        markers, [&](std::string_view name) { return environment.contains(std::string{name}); });
}

/// Outside a batch job these common names are the user's own.
bool is_set_by_schedulers(std::string_view name) {
    return is_one_of(name, {"TMPDIR", "TMP", "TEMP", "JOB_ID", "JOB_NAME", "JOB_SCRIPT", "NSLOTS", "NHOSTS",
                            "NCPUS", "PE_HOSTFILE", "QUEUE", "ENVIRONMENT"});
}

}  // namespace

Environment inheritable(Environment submitter_variables) {
    const bool is_nested = is_inside_batch_job(submitter_variables);
    std::erase_if(submitter_variables, [&](const auto& entry) {
        return describes_outer_job(entry.first) || (is_nested && is_set_by_schedulers(entry.first));
    });
    return submitter_variables;
}

std::set<std::string> changed_within_task() {
    const std::string mark = fmt::format("{}={}", job_credential_variable,
                                         environment_variable(job_credential_variable).value_or(""));
    const auto variables_of = [](pid_t pid) {
        const std::string listing = try_read_file(fmt::format("/proc/{}/environ", pid)).value_or("");
        const std::vector<std::string_view> entries = split(listing, '\0');
        return std::set<std::string>(entries.begin(), entries.end());
    };
    // If we have replaced the task's first process, its variables are gone. Then all count as changed but
    // those of the node. That does no harm, since the job's variables are the same in every attempt.
    std::set<std::string> at_start = variables_of(::getppid());
    // Otherwise the first process is the last of our ancestors that has the task's credential.
    for (auto process = process_status(::getppid()); process; process = process_status(process->parent)) {
        if (std::set<std::string> variables = variables_of(process->pid); variables.contains(mark))
            at_start = std::move(variables);
    }
    std::set<std::string> changed;
    for (const auto& [name, value] : current_environment()) {
        if (!at_start.contains(fmt::format("{}={}", name, value)) &&
            !is_one_of(name, {"_", "SHLVL", "PWD", "OLDPWD", "HOME", "USER", "LOGNAME", "X509_USER_PROXY"}))
            changed.insert(name);
    }
    return changed;
}

void apply_assignments(Environment& environment, std::span<const std::string> assignments,
                       const Environment& submitter_variables) {
    for (const std::string& assignment : assignments) {
        const std::size_t equals = assignment.find('=');
        if (equals != std::string::npos) {
            environment[assignment.substr(0, equals)] = assignment.substr(equals + 1);
        } else if (const auto own = submitter_variables.find(assignment); own != submitter_variables.end()) {
            environment[assignment] = own->second;
        } else {
            refuse("--env: {} is not set here", quote(assignment), Remedy{"write NAME=VALUE"});
        }
    }
}

}  // namespace htcgrid::cli
