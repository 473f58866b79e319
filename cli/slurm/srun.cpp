// srun starts a step in one of three ways, depending on where it is called.
#include <algorithm>

#include "cli/slurm/step.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/own_task.hpp"
#include "libhtcgrid/model/interpreters.hpp"
#include "libhtcgrid/model/private_directory.hpp"
#include "workflow/batch/prologue.hpp"
#include "workflow/batch/slurm_names.hpp"

namespace htcgrid::slurm {
namespace {

/// Rewrites the words so that the step's files and variables have htcgrid's id of the job, as its script has.
std::vector<std::string> words_for_real_srun(Words words, const Environment& variables) {
    ParsedOptions options;
    try {
        options = workflow::parse_options(words, srun_syntax(), AfterOperand::operands);
    } catch (const Error&) {
        return {words.begin(), words.end()};  // The site's srun may well know that option.
    }
    const std::map<char, std::string> placeholders = job_placeholders(variables);
    const std::string& id = placeholders.at('j');
    std::vector<std::string> rewritten;
    for (Option& option : options.options) {
        if (option.name == "jobid" && option.text() == id) continue;
        if (is_listed(option.name, "error input output") && option.text().find('%') != std::string::npos)
            option.value =
                workflow::fill_slurm_pattern(replace_all(option.text(), "%J", "%j.%s"), placeholders);
        rewritten.push_back(option.spelling() + (option.value ? "=" + *option.value : ""));
    }
    const Option* const directory = options.find("chdir");
    const bool is_plain_command = !options.operands.empty() && options.find("multi-prog") == nullptr &&
                                  options.find("bcast") == nullptr &&
                                  std::ranges::count(options.operands, ":") == 0;
    const auto program = is_plain_command ? find_step_program(options.operands.front(),
                                                              directory == nullptr ? "" : directory->text())
                                          : std::nullopt;
    if (program && program->native().find('=') == std::string::npos) {
        rewritten.insert(rewritten.end(), {"/usr/bin/env", "SLURM_JOB_ID=" + id, "SLURM_JOBID=" + id});
        options.operands.front() = *program;
    }
    rewritten.insert(rewritten.end(), options.operands.begin(), options.operands.end());
    return rewritten;
}

/// The job has an allocation of its own from a real Slurm, so that Slurm's steps are within the job's
/// resources.
[[noreturn]] void start_step_in_allocation(Words words, Environment variables) {
    const std::vector<std::string> rewritten = words_for_real_srun(words, variables);
    variables["SLURM_JOB_ID"] = variables["SLURM_JOBID"] = variables.at(workflow::site_job_variable);
    std::vector<std::string> environment;
    for (const auto& [name, value] : variables) environment.push_back(fmt::format("{}={}", name, value));
    become_real_command("srun", rewritten, environment);
}

int run_step_in_task(const ParsedOptions& options, const Environment& variables) {
    const bool has_programs = options.find("multi-prog") != nullptr;
    const StepPlan plan = plan_step(
        options, variables, has_programs ? read_file(options.operands.front(), limits::xml_bytes) : "");
    if (const auto directory = environment_variable(private_directory_variable))
        return run_step(plan, *directory);
    // A task that is no batch script has no directory in which its steps could meet.
    const fs::path own = fs::temp_directory_path() / ("htcgrid-" + random_token().substr(0, 12));
    make_private_directory(own);
    const int status = run_step(plan, own);
    remove_tree(own);
    return status;
}

}  // namespace

int srun(Words words) {
    const Environment variables = current_environment();
    if (variables.contains(workflow::site_job_variable)) start_step_in_allocation(words, variables);
    const ParsedOptions options = parse_command("srun", words, srun_syntax(), AfterOperand::operands);
    check_step_options(options);
    return own_task() ? run_step_in_task(options, variables) : run_step_as_job(options);
}

}  // namespace htcgrid::slurm
