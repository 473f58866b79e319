// The drivers for Cobalt on later machines, and for Cobalt on Blue Gene/L.

#include <fmt/core.h>

#include "controller/drivers/driver.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/catalogue.hpp"
#include "libhtcgrid/model/site.hpp"

namespace htcgrid::controller {
namespace {

/// In script mode the launcher keeps to the node mode by itself.
SubmitCommand submit(const BatchRequest& request) {
    SubmitCommand command{.program = {"qsub"}};
    command.options = {
        {"nodes", {"-n", std::to_string(request.nodes)}},
        {"time", {"-t", whole_minutes(request.time)}},
        {"output", {"--cwd", request.directory, "-O", fmt::format("{}/{}", request.directory, request.tag)}},
        {"shell", {"--mode", "script"}},
        {request.reservation().empty() ? "queue" : "reservation",
         with_value("-q", request.queue_or_reservation())},
        {"project", with_value("-A", request.project)},
        {"name", {"--jobname", request.tag}}};
    command.operands = {fmt::format("{}/{}", request.directory, job_file)};
    return command;
}

/// The launcher itself is the job, once on each node or with vn twice. No script runs there, so the set-up
/// comes before cqsub. The base name of -O is the job's name.
SubmitCommand submit_to_blue_gene(const BatchRequest& request) {
    Argv program = request.launcher;
    program.insert(
        program.begin() + 1,
        {"--time", fmt::format("{}ms", in_milliseconds(request.time - overhead_of(request.time) / 2))});
    for (const std::string& word : program) {
        if (word.find_first_of(" \t\n") != std::string::npos)
            refuse("cqsub splits arguments at spaces, and {} has one", quote(word),
                   Remedy{"give the site another directory"});
    }
    SubmitCommand command{.program = {"cqsub"}};
    command.options = {
        {"nodes", {"-n", std::to_string(request.nodes / launchers_per_node(request.site, request.mode))}},
        {"time", {"-t", whole_minutes(request.time)}},
        {"tasks", {"-m", std::string{name_of(request.mode)}}},
        {"output", {"-C", request.directory}},
        {"queue", with_value("-q", request.site.queue)},
        {"project", with_value("-p", request.project)},
        {"name", {"-O", fmt::format("{}/{}", request.directory, request.tag)}}};
    command.operands = std::move(program);
    if (!request.site.setup.empty()) {
        const std::string setup = setup_prologue(request.site.setup, "the site's setup");
        command.program = {"bash", "-c", "{\n" + setup + R"(} >&2; exec "$@")", "bash", "cqsub"};
    }
    return command;
}

/// A message may follow the job's id on the same line.
std::optional<std::string> read_handle(std::string_view line) {
    const std::string_view id = split(line, ' ').front();
    return is_number(id) ? std::optional{std::string{id}} : std::nullopt;
}

/// A listing has one block per job: "JobID: 1234", and then lines like "    State : running".
std::vector<BatchJob> read_listing(std::string_view text) {
    std::vector<BatchJob> jobs;
    for (const std::string_view line : split(text, '\n')) {
        const std::size_t colon = line.find(':');
        if (colon == std::string_view::npos) continue;
        const std::string_view key = trim(line.substr(0, colon));
        const std::string value{trim(line.substr(colon + 1))};
        if (line.starts_with("JobID")) jobs.push_back({value});
        if (jobs.empty()) continue;
        BatchJob& job = jobs.back();
        if (key == "JobName") job.name = value;
        if (key != "State") continue;
        if (value == "queued" || value.ends_with("hold")) job.state = BatchState::waiting;
        if (value == "dep_fail") job.state = BatchState::stuck;
        if (value == "done") job.state = BatchState::over;
        if (value != "queued") job.reason = value;
    }
    return jobs;
}

constexpr auto refusals = std::to_array<std::string_view>(
    {"has been reached", "System draining", "Filter ", "does not exist", "Usage:"});

}  // namespace

constexpr Driver cobalt{
    .submit = submit,
    .read_handle = read_handle,
    .refusals = refusals,
    // With no jobs to show, qstat may exit with 1 and print nothing at all.
    .list = [](const std::string& user) -> Argv {
        return {"sh", "-c",
                R"(text=$(qstat -l -u "$1" --header JobID:JobName:State 2>&1); status=$?
printf '%s\n' "$text"; [ $status = 1 ] && [ -z "$text" ] || exit $status)",
                "qstat", user};
    },
    .read_listing = read_listing,
    .cancel = [](const std::string& handle) -> Argv { return {"qdel", handle}; },
    .starter = R"(mpiexec -f "$COBALT_NODEFILE" -n "$HTCGRID_NODES" -ppn 1 "$@")",
    .timing = "ends=${COBALT_ENDTIME%.*}",
    .hosts = R"(cat "$COBALT_NODEFILE")",
};

constexpr Driver cobalt_bgl{
    .submit = submit_to_blue_gene,
    .read_handle = read_handle,
    .refusals = refusals,
    .list = [](const std::string& /*user*/) -> Argv { return {"cqstat", "-f", "-l"}; },
    .read_listing = read_listing,
    .cancel = [](const std::string& handle) -> Argv { return {"cqdel", handle}; },
};

}  // namespace htcgrid::controller
