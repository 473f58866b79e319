#include "workflow/node/remote_staging.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/client/transfer.hpp"
#include "libhtcgrid/formats/condor_syntax.hpp"
#include "workflow/condor/job_environment.hpp"
#include "workflow/condor/tasks.hpp"

namespace htcgrid::workflow {
namespace {

// These files in the scratch directory have HTCondor's names.
constexpr const char* stdin_name = "_condor_stdin";
constexpr const char* stdout_name = "_condor_stdout";
constexpr const char* stderr_name = "_condor_stderr";

Home home_at(const std::string& path) {
    if (path.empty())
        refuse(
            "a node with htcgrid_site must run on the machine of a personal gateway, which sends its files");
    return Home{path};
}

bool is_a_file(const std::string& stream) {
    return !stream.empty() && stream != "/dev/null";
}

}  // namespace

RemoteStaging::RemoteStaging(const wire::Proc& proc, fs::path scratch, const std::string& home)
    : proc_{proc}, transfer_{proc, std::move(scratch)}, gateway_{home_at(home)} {}

void RemoteStaging::upload_input(TaskSpec& task, const fs::path& file, const std::string& name) {
    task.inputs.push_back({name, api::upload_file(gateway_, file), ::access(file.c_str(), X_OK) == 0});
}

JobDescription RemoteStaging::stage_in() {
    JobDescription job;
    use_condor_conventions(job);
    const wire::Program& own = proc_.program();
    TaskSpec& task = job.tasks.emplace_back(
        TaskSpec{.name = fs::path{own.arguments(0)}.filename(),
                 .site = proc_.site(),
                 .retries = proc_.max_retries(),
                 .new_files_are_outputs = !proc_.lists_outputs(),
                 .bare_scratch = true,
                 .exit_rules = ExitRules{.abort_on_failure = true}});  // The child job then has its status.
    set_request(task, proc_.resources(), job);
    set_program(task, own, job);
    set_container(task, proc_);
    if (proc_.has_retry_until())
        task.exit_rules = {.no_retry_on = proc_.retry_until(), .abort_on_failure = true};
    if (proc_.has_job_variables())
        task.environment.merge(thread_variables(std::to_string(proc_.resources().cpus())));
    task.directory.reset();
    task.clean_environment = true;  // This machine's paths would mislead there.
    if (proc_.transfers_executable()) task.command.front() = "./" + task.name;

    transfer_.copy_inputs();
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator{transfer_.root()}) {
        if (entry.is_regular_file())
            upload_input(task, entry, entry.path().lexically_relative(transfer_.root()));
    }
    for (const std::string& name : proc_.outputs()) task.outputs.push_back(condor::without_final_slash(name));
    if (is_a_file(own.stdin_path()))
        upload_input(task, own.stdin_path(), task.stdin_path.emplace(stdin_name));
    if (is_a_file(own.stdout_path())) task.stdout_path = task.outputs.emplace_back(stdout_name);
    if (is_a_file(own.stderr_path()))
        task.stderr_path =
            own.stderr_path() == own.stdout_path() ? stdout_name : task.outputs.emplace_back(stderr_name);
    return job;
}

std::optional<std::string> RemoteStaging::stage_out(JobId child_job, bool has_succeeded) {
    api::fetch_files(gateway_, {child_job}, {.directory = transfer_.root()});
    const wire::Program& program = proc_.program();
    for (const auto& [name, path] :
         {std::pair{stdout_name, program.stdout_path()}, {stderr_name, program.stderr_path()}}) {
        const TemporaryFile stream{transfer_.root() / name};
        if (is_a_file(path) && fs::exists(stream.path())) copy_atomically(stream.path(), path);
    }
    return has_succeeded || !proc_.only_on_success() ? transfer_.copy_outputs() : std::nullopt;
}

}  // namespace htcgrid::workflow
