#include "workflow/node/remote_staging.hpp"

#include "libhtcgrid/api/transfer.hpp"
#include "libhtcgrid/model/condor_syntax.hpp"
#include "libhtcgrid/model/fail.hpp"

namespace htcgrid::workflow {
namespace {

// These files in the scratch directory have HTCondor's names.
constexpr const char* stdin_name = "_condor_stdin";
constexpr const char* stdout_name = "_condor_stdout";
constexpr const char* stderr_name = "_condor_stderr";

Home home_at(const std::string& path) {
    if (path.empty())
        refuse(
            "a node with htcgrid_site must run on the machine of a personal gateway, which sends its files, "
            "and so cannot share a category with nodes that run elsewhere");
    return Home{path};
}

bool is_a_file(const std::string& stream) {
    return !stream.empty() && stream != "/dev/null";
}

}  // namespace

RemoteStaging::RemoteStaging(const wire::Proc& proc, fs::path scratch, const std::string& home)
    : proc_{proc}, scratch_{proc, std::move(scratch)}, gateway_{home_at(home)} {}

void RemoteStaging::upload_input(wire::StagedFiles& staged_files, const fs::path& file,
                                 const std::string& name) {
    wire::InputFile& input = *staged_files.add_inputs();
    input.set_name(name);
    input.set_digest(api::upload_file(gateway_, file));
    input.set_executable(::access(file.c_str(), X_OK) == 0);
}

wire::Plan RemoteStaging::stage_in() {
    wire::Plan spec;
    wire::Plan::TaskGroup& group = *spec.add_task_groups();
    group.set_tasks(1);
    group.set_site(proc_.site());
    *group.mutable_resources() = proc_.resources();
    wire::Plan::Task& task = *spec.add_tasks();
    task.set_name(fs::path{proc_.program().arguments(0)}.filename());
    wire::Step& step = *task.mutable_step();
    step.set_retries(proc_.max_retries());
    step.set_aborts_on_failure(proc_.max_retries() == 0);  // So the child job gets its status.

    wire::StagedFiles& staged_files = *step.mutable_staged_files();
    scratch_.copy_inputs();
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator{scratch_.root()}) {
        if (entry.is_regular_file())
            upload_input(staged_files, entry, entry.path().lexically_relative(scratch_.root()));
    }
    staged_files.set_collects_new_files(!proc_.lists_outputs());
    for (const std::string& name : proc_.outputs())
        staged_files.add_outputs(condor::without_final_slash(name));

    const wire::Program& own = proc_.program();
    wire::Program& program = *step.mutable_shortcut() = own;
    program.clear_directory();
    program.set_inherits_environment(false);  // This machine's paths would mislead there.
    if (proc_.transfers_executable()) program.set_arguments(0, "./" + task.name());
    if (is_a_file(own.stdin_path())) {
        upload_input(staged_files, own.stdin_path(), stdin_name);
        program.set_stdin_path(stdin_name);
    }
    if (is_a_file(own.stdout_path())) program.set_stdout_path(*staged_files.add_outputs() = stdout_name);
    if (is_a_file(own.stderr_path()))
        program.set_stderr_path(
            own.stderr_path() == own.stdout_path() ? stdout_name : *staged_files.add_outputs() = stderr_name);
    return spec;
}

std::optional<std::string> RemoteStaging::stage_out(JobId child_job, bool has_succeeded) {
    api::fetch_files(gateway_, {child_job}, {.directory = scratch_.root()});
    const wire::Program& program = proc_.program();
    for (const auto& [name, path] :
         {std::pair{stdout_name, program.stdout_path()}, {stderr_name, program.stderr_path()}}) {
        const TemporaryFile stream{scratch_.root() / name};
        if (is_a_file(path) && fs::exists(stream.path())) copy_atomically(stream.path(), path);
    }
    return has_succeeded || !proc_.only_on_success() ? scratch_.copy_outputs() : std::nullopt;
}

}  // namespace htcgrid::workflow
