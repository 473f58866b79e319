// sbatch, and srun outside a job. Both submit a script.
#include <sys/stat.h>

#include <algorithm>

#include <fmt/format.h>

#include "cli/commands/submit_commands.hpp"
#include "cli/display/terminal.hpp"
#include "cli/display/watch.hpp"
#include "cli/slurm/commands.hpp"
#include "cli/slurm/job_records.hpp"
#include "cli/submission/batch_script.hpp"
#include "cli/submission/job_file.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/model/interpreters.hpp"
#include "libhtcgrid/model/site.hpp"
#include "workflow/batch/prologue.hpp"
#include "workflow/batch/slurm.hpp"

namespace htcgrid::slurm {
namespace {

/// sbatch looks for a script in the current directory, and then on the PATH.
std::string find_script(const std::string& name) {
    if (name.find('/') != std::string::npos || ::access(name.c_str(), F_OK) == 0) return name;
    return find_program(name, environment_variable("PATH").value_or("")).value_or(name);
}

void check_is_script(std::string_view text) {
    if (trim(text).empty()) refuse("the batch script is empty");
    if (std::ssize(text) > limits::xml_bytes)
        refuse("the batch script is larger than the limit of {}", format_size(limits::xml_bytes));
    if (text.starts_with("\xEF\xBB\xBF"))
        refuse("the batch script begins with a byte-order mark, which dos2unix removes");
    if (!text.starts_with("#!"))
        refuse("this does not look like a batch script: its first line must be like #!/bin/sh");
    if (text.find('\0') != std::string_view::npos) refuse("the batch script holds a NUL byte");
    if (text.find("\r\n") != std::string_view::npos)
        refuse("the batch script has DOS line breaks, which dos2unix removes");
}

struct GivenScript {
    workflow::BatchScript script;
    std::vector<Option> directives{};
};

GivenScript read_given_script(const ParsedOptions& command_line, workflow::Warnings& warnings) {
    const std::vector<std::string>& operands = command_line.operands;
    if (const Option* const wrap = command_line.find("wrap")) {
        if (!operands.empty()) refuse("script arguments are not permitted with --wrap");
        return {workflow::plain_script(fmt::format("#!/bin/sh\n{}\n", wrap->text()), "wrap")};
    }
    if (!operands.empty() && operands.front() == ":")
        refuse("a heterogeneous job cannot be honoured", Remedy{"see 'htcgrid couple'"});
    const std::string path = operands.empty() ? "-" : find_script(operands.front());
    std::string text = cli::read_job_text(path);
    check_is_script(text);
    const bool ignores_others =
        workflow::merge_sbatch_options({}, current_environment(), command_line.options).find("ignore-pbs") !=
        nullptr;
    std::vector<Option> directives = workflow::sbatch_directives(
        text, operands.empty() ? "standard input" : path, ignores_others, warnings);
    GivenScript given{workflow::plain_script(std::move(text), operands.empty() ? "sbatch" : path),
                      std::move(directives)};
    if (!operands.empty()) given.script.job.labels["command"] = fs::absolute(path).lexically_normal();
    return given;
}

cli::Submission submission_of(workflow::BatchScript script, const ParsedOptions& options,
                              cli::SubmitOptions submit_options, api::Gateway& gateway,
                              workflow::Warnings& warnings) {
    workflow::read_slurm(options, script, warnings);
    script.job.literal_braces = true;
    for (const char* const name :
         {"constraint", "dependency", "licenses", "nodelist", "qos", "reservation"}) {
        if (const Option* const option = options.find(name))
            script.job.labels[name] = option->text().substr(0, limits::path_bytes);
    }
    return cli::batch_submission(std::move(script), std::move(submit_options), cli::ScriptCommand::sbatch,
                                 gateway, warnings);
}

void check_fits_a_site(const JobDescription& job) {
    api::Gateway gateway = running_gateway();
    const std::vector<SiteInfo> sites = gateway.sites();
    Demand demand = demand_of("", job, sites);
    separate_pools(demand, gateway.pools().resources, {});
    if (const auto fit_error = find_fit_error(demand, offers_at(sites, demand), RequestSource::task))
        throw FitError{*fit_error};
}

void print_warnings(std::string_view command, const workflow::Warnings& warnings) {
    for (const std::string& line : warnings.lines()) cli::note(fmt::format("{}: warning: {}", command, line));
}

/// Returns the highest exit code of the job's tasks, or 1 for a failure that has none.
int await_exit_status(api::Gateway& gateway, JobId job) {
    if (cli::watch_jobs(gateway, {job}, {}).front().state == TaskState::done) return exit_success;
    int status = 1;
    for (const api::ListedJob& listed : gateway.listing({.jobs = {job}, .states = {TaskState::failed}})) {
        for (const api::ListedTasks& task : listed.tasks)
            status = std::max(status, task.attempt.value_or(Attempt{}).exit_code.value_or(1));
    }
    return status;
}

bool streams_share_a_pipe() {
    struct stat out{};
    struct stat err{};
    return ::fstat(STDOUT_FILENO, &out) == 0 && ::fstat(STDERR_FILENO, &err) == 0 && S_ISFIFO(out.st_mode) &&
           out.st_ino == err.st_ino;
}

bool has_piped_input() {
    struct stat status{};
    return ::fstat(STDIN_FILENO, &status) == 0 && (S_ISREG(status.st_mode) || S_ISFIFO(status.st_mode));
}

/// The gateway's refusal of a job that is too large would recommend htcgrid's options, which are not Slurm's.
auto with_neutral_refusal(const JobDescription& job, const auto& submit) {
    try {
        return submit();
    } catch (const Error& error) {
        if (error.kind() == ErrorKind::invalid) check_fits_a_site(job);
        throw;
    }
}

}  // namespace

int sbatch(Words words) {
    const ParsedOptions command_line =
        parse_command("sbatch", words, workflow::sbatch_syntax(), AfterOperand::operands);
    workflow::Warnings warnings;
    auto [script, directives] = read_given_script(command_line, warnings);
    ParsedOptions options =
        workflow::merge_sbatch_options(std::move(directives), current_environment(), command_line.options);
    if (options.find("output") == nullptr)
        options.options.push_back(
            {"output", options.find("array") == nullptr ? "slurm-%j.out" : "slurm-%A_%a.out"});
    cli::SubmitOptions submit_options;
    if (!command_line.operands.empty())
        submit_options.job.command = {command_line.operands.begin() + 1, command_line.operands.end()};

    api::Gateway gateway = api::Gateway::from_environment();
    cli::Submission submission = submission_of(std::move(script), options, submit_options, gateway, warnings);
    if (options.find("test-only") != nullptr) {
        check_fits_a_site(submission.job);
        const Resources& needs = submission.job.resources;
        cli::note(fmt::format("sbatch: the job is valid, and asks for {} on each of {}",
                              count_of(needs.cpus, "core"), count_of(needs.nodes, "node")));
        print_warnings("sbatch", warnings);
        return exit_success;
    }
    cli::complete_submission(gateway, submission, submit_options);
    const JobId id =
        with_neutral_refusal(submission.job, [&] { return cli::send_submission(gateway, submission).id; });
    if (options.find("parsable") != nullptr) {
        cli::print_line(std::to_string(number(id)));
    } else if (options.find("quiet") == nullptr) {
        cli::print_line(fmt::format("Submitted batch job {}", number(id)));
    }
    // A program that reads both streams as one may take the id from the first line or from the last.
    if (!streams_share_a_pipe()) print_warnings("sbatch", warnings);
    return options.find("wait") == nullptr ? exit_success : await_exit_status(gateway, id);
}

int run_step_as_job(const ParsedOptions& options) {
    constexpr std::string_view only_for_step = "error export input open-mode output wait";
    constexpr std::string_view only_for_job = "chdir dependency exclusive gpus nodes signal time";
    std::vector<Option> job_options;
    std::string step = "#!/bin/bash\nexec srun";
    for (const Option& option : options.options) {
        if (workflow::has_option(workflow::sbatch_syntax(), option.name) &&
            !is_listed(option.name, only_for_step))
            job_options.push_back(option);
        if (!is_listed(option.name, only_for_job))
            step += " " + shell_quote(option.spelling() + (option.value ? "=" + *option.value : ""));
    }
    cli::SubmitOptions submit_options;
    submit_options.job.command = options.operands;
    workflow::BatchScript script =
        workflow::plain_script(step + R"( -- "$@")" + "\n", options.operands.front());
    // A step that starts again would repeat the output that the user has already seen.
    script.job.run_once = true;
    workflow::Warnings warnings;
    api::Gateway gateway = api::Gateway::from_environment();
    cli::Submission submission =
        submission_of(std::move(script), workflow::merge_sbatch_options({}, {}, std::move(job_options)),
                      submit_options, gateway, warnings);
    submission.copies_stdin = options.find("input") == nullptr && has_piped_input();
    if (submission.copies_stdin && submission.script) refuse("its options are too long");
    print_warnings("srun", warnings);
    return with_neutral_refusal(submission.job,
                                [&] { return cli::run_submission(gateway, submission, submit_options); });
}

}  // namespace htcgrid::slurm
