// A partition is a job of the vanilla universe. It carries its scripts, its ticket and the launcher to the
// node, so no file system need be shared.
#include <fmt/core.h>

#include "controller/drivers/driver.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::controller {
namespace {

/// condor_submit would take $(NAME) for a macro, and a quotation mark for the end of the text.
std::string as_string_literal(std::string_view text) {
    return '"' + replace_all(replace_all(replace_all(text, "\\", "\\\\"), "\"", "\\\""), "$", "$(DOLLAR)") +
           '"';
}

/// Each word is a line of a submit file, and a later line replaces an earlier one.
SubmitCommand submit(const BatchRequest& request) {
    const std::int64_t devices = request.devices_per_node();
    SubmitCommand command{.program = {"condor_submit"}};
    command.options = {
        {"id", {"-terse"}},
        {"shell", {"universe=vanilla", fmt::format("executable={}", job_file)}},
        {"files",
         {"should_transfer_files=YES", "when_to_transfer_output=ON_EXIT", R"(transfer_output_files="")",
          fmt::format("transfer_input_files={},{},{}", node_script_file, ticket_file, launcher_file)}},
        {"output", {"output=launcher.output", "error=launcher.error"}},
        {"cores", {fmt::format("request_cpus={}", request.cores)}},
        {"memory",
         {fmt::format("request_memory={}M",
                      request.memory.value_or(request.cores * default_memory_per_core) / mebibyte)}},
        {"disk", {fmt::format("request_disk={}G", 2 * request.cores)}},
        {"gpus", word_if(devices > 0, fmt::format("request_gpus={}", devices))},
        {"project",
         word_if(!request.project.empty(), "MY.ProjectName=" + as_string_literal(request.project))},
        {"constraint", with_prefix("requirements=", request.constraint())},
        {"name", {"batch_name=" + request.tag}}};
    command.operands = {"/dev/null", "-queue", "1"};
    return command;
}

/// condor_submit prints the first and the last job that it has made, as in "12.0 - 12.0".
std::optional<std::string> read_handle(std::string_view line) {
    const std::string_view cluster = split(line, '.').front();
    const bool is_id = is_number(cluster) && line == fmt::format("{0}.0 - {0}.0", cluster);
    return is_id ? std::optional{std::string{cluster}} : std::nullopt;
}

/// A job's status is 1 while it is idle, 4 once it is done, and 5 while it is held. A job that is being
/// removed may still have processes.
std::vector<BatchJob> read_listing(std::string_view text) {
    std::vector<BatchJob> jobs;
    for (const std::string_view line : split(text, '\n')) {
        const auto fields = split(line, '\t');
        if (fields.size() < 4) continue;
        BatchJob& job = jobs.emplace_back(BatchJob{std::string{fields[0]}, std::string{fields[2]}});
        if (fields[1] == "1") job.state = BatchState::waiting;
        if (fields[1] == "4") job.state = BatchState::over;
        if (fields[1] == "5") {
            job.state = BatchState::stuck;
            job.reason = fields[3];
        }
    }
    return jobs;
}

constexpr auto refusals = std::to_array<std::string_view>({"ERROR", "Usage: condor_submit"});
constexpr auto doubts = std::to_array<std::string_view>({"Failed to commit job submission"});
constexpr auto check_only = std::to_array<std::string_view>({"-dry-run", "/dev/null"});

}  // namespace

constexpr Driver htcondor{
    .submit = submit,
    .read_handle = read_handle,
    .refusals = refusals,
    .doubts = doubts,
    .check_only = check_only,
    .list = [](const std::string& user) -> Argv {
        return {"condor_q", user, "-af:t", "ClusterId", "JobStatus", "JobBatchName", "HoldReason"};
    },
    .read_listing = read_listing,
    .cancel = [](const std::string& handle) -> Argv { return {"condor_rm", handle}; },
    // HTCondor warns only the job's first process of an eviction, so the launcher must become that.
    .starter = R"sh(memory=$(awk '$1 == "Memory" { print $3 }' "$_CONDOR_MACHINE_AD")
exec "$@" ${memory:+--memory "${memory}M"})sh",
};

}  // namespace htcgrid::controller
