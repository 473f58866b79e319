#include "gram_adapter/language/gram_job.hpp"

#include <filesystem>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/url.hpp"
#include "libhtcgrid/model/load.hpp"
#include "libhtcgrid/model/stages.hpp"

namespace htcgrid::gram {
namespace {

namespace fs = std::filesystem;

/// Replaces the ${GLOBUS_*} variables. Any other ${NAME} is left for the job's shell.
class Substitution {
public:
    explicit Substitution(const Variables& variables)
        : values_{{"${GLOBUS_USER_HOME}", variables.account.home},
                  {"${GLOBUS_USER_NAME}", variables.account.name},
                  {"${GLOBUS_SCRATCH_DIR}", variables.account.scratch},
                  {"${GLOBUS_LOCATION}", variables.account.location},
                  {"${GLOBUS_JOB_ID}", variables.job_id}} {}

    Substitution() = default;

    [[nodiscard]] std::string operator()(std::string text) const {
        for (const auto& [name, value] : values_) text = replace_all(text, name, value);
        return text;
    }

    [[nodiscard]] std::string in_url(std::string url) const {
        for (const auto& [name, value] : values_) url = replace_all(url, name, percent_encode(value));
        return url;
    }

private:
    std::vector<std::pair<std::string_view, std::string>> values_;
};

std::vector<Transfer> transfers_of(const StageRequest& stage, const Substitution& substitute) {
    std::vector<Transfer> transfers = stage.transfers;
    for (Transfer& transfer : transfers) {
        transfer.from = substitute.in_url(transfer.from);
        transfer.to = substitute.in_url(transfer.to);
    }
    return transfers;
}

/// Marks the transfer that brings the job's program, because HTTP and GridFTP do not say whether a file may
/// be run.
void mark_program(std::vector<Transfer>& transfers, const fs::path& program) {
    for (Transfer& transfer : transfers) {
        if (scheme_of(transfer.to) != Scheme::file) continue;
        fs::path destination = path_of_file_url(transfer.to);
        if (!destination.has_filename()) destination /= percent_decode(file_name_in(transfer.from));
        transfer.executable = destination.lexically_normal() == program.lexically_normal();
    }
}

StagingOptions staging_of(const GramJob& job, const Substitution& substitute) {
    StagingOptions options{.inputs = transfers_of(job.stage_in, substitute),
                           .outputs = transfers_of(job.stage_out, substitute),
                           .directories = job.directories};
    for (const Transfer& deletion : transfers_of(job.clean_up, substitute))
        options.clean_up.push_back(deletion.from);
    for (const StageRequest* stage : {&job.stage_in, &job.stage_out, &job.clean_up})
        options.attempts =
            std::max(options.attempts, std::min(stage->attempts.value_or(1), limits::staging_attempts));
    if (job.hold_state.empty()) return options;
    options.hold = stage_held_at(job.hold_state);
    if (!options.hold) refuse("{}", why_not_held_at(job.hold_state));
    return options;
}

/// GRAM's count is a number of processes. By job type, it means copies, one program's cores, or MPI ranks.
void apply_count(const GramJob& job, JobDescription& description) {
    if (job.type == JobType::multiple || job.type == JobType::condor) {
        if (job.count > 1) description.array = {{1, job.count}};
        return;
    }
    description.resources.cpus = job.count;
    if (job.type != JobType::mpi) return;
    description.own_allocation = true;
    description.resources.nodes = job.host_count;
    description.resources.cpus = (job.count - 1) / job.host_count + 1;
    std::vector<std::string>& command = description.command;
    if (description.name.empty())
        description.name = printable(fs::path{command.front()}.filename().native().substr(0, 60));
    command.front() = fs::path{description.directory} / command.front();
    command.insert(command.begin(), {"mpiexec", "-n", std::to_string(job.count)});
}

}  // namespace

std::optional<Stage> stage_held_at(std::string_view state) {
    if (state == "StageIn") return Stage::stage_in;
    if (state == "Pending") return Stage::run;
    if (state == "StageOut") return Stage::stage_out;
    if (state == "CleanUp") return Stage::clean_up;
    return std::nullopt;
}

std::string why_not_held_at(std::string_view state) {
    return "a job can be held at StageIn, Pending, StageOut or CleanUp, and not at " + quote(state);
}

JobDescription translate(const GramJob& job, const Variables& variables, const std::string& base) {
    if (job.executable.empty()) refuse("the job names no executable");
    if (job.max_memory > 0 && job.min_memory > job.max_memory)
        refuse("the job's least memory is more than its most");
    const Substitution substitute = job.has_variables ? Substitution{variables} : Substitution{};
    const std::string site = job.queue.substr(0, job.queue.find('@'));
    JobDescription description{
        .command = {substitute(job.executable)},
        .name = job.name,
        .project = job.project,
        .site = site == default_queue ? "" : site,
        .resources =
            Resources{
                .memory = std::max(job.max_memory, job.min_memory), .time = job.wall_time, .mode = job.mode},
        .directory = job.directory.empty() ? fs::path{base} : fs::path{base} / substitute(job.directory),
        .stdin_path = substitute(job.stdin_path),
        .stdout_path = substitute(job.stdout_path),
        .stderr_path = substitute(job.stderr_path),
        .streams = {.mode = FileMode::append,
                    .capture = job.is_streamed,
                    // A client that streams the output cannot read a file on the node.
                    .keep_stdout = job.keeps_stdout || job.is_streamed,
                    .keep_stderr = job.keeps_stderr || job.is_streamed},
        .cpu_time = job.cpu_time,
        .may_exceed_memory = job.max_memory == 0 && job.min_memory > 0,
        .literal_braces = true,
        .search_directory = true};
    for (const std::string& argument : job.arguments) description.command.push_back(substitute(argument));
    for (const auto& [name, value] : job.environment)
        description.environment[substitute(name)] = substitute(value);
    for (const std::string& path : job.library_paths) {
        std::string& paths = description.environment["LD_LIBRARY_PATH"];
        paths += (paths.empty() ? "" : ":") + substitute(path);
    }
    StagingOptions& staging = description.staging.emplace(staging_of(job, substitute));
    mark_program(staging.inputs, fs::path{description.directory} / description.command.front());
    apply_count(job, description);
    return description;
}

}  // namespace htcgrid::gram
