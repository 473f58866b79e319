#include <algorithm>

#include <fmt/core.h>

#include "controller/drivers/driver.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::controller {
namespace {

/// Slurm reads % in the whole path as a pattern, unless there is a backslash, which it takes for an escape.
std::string log_path(const BatchRequest& request) {
    const std::string path = fmt::format("{}/{}", request.directory, log_file);
    return path.find('\\') == std::string::npos ? replace_all(path, "%", "%%")
                                                : replace_all(path, "\\", "\\\\");
}

Argv submit(const BatchRequest& request) {
    const SiteDefinition& site = request.site;
    Argv words{"sbatch",
               "--parsable",
               "--no-requeue",
               "-N",
               std::to_string(request.nodes),
               "-t",
               whole_minutes(request.time),
               "-o",
               log_path(request),
               "--open-mode=append",
               fmt::format("--ntasks-per-node={}", request.ranks.value_or(1))};
    const bool shares_node = site.cores && !request.ranks;
    words.push_back(shares_node ? fmt::format("--cpus-per-task={}", request.cores) : "--exclusive");
    if (request.cores_per_rank > 1)
        words.push_back(fmt::format("--cpus-per-task={}", request.cores_per_rank));
    if (site.memory || !shares_node)
        words.push_back(fmt::format("--mem={}M", site.memory.value_or(0) / mebibyte));
    if (const auto devices = request.devices_per_node(); devices > 0)
        words.push_back(fmt::format("--gres=gpu:{}", devices));
    // One dead node need not end the others.
    if (!request.ranks) words.emplace_back("--no-kill");
    add_option(words, "-p", site.queue);
    add_option(words, "-A", request.project);
    add_option(words, "--reservation", request.reservation);
    if (request.begin)
        words.push_back(fmt::format("--begin=now+{}",
                                    std::chrono::ceil<std::chrono::seconds>(request.begins_in).count()));
    return complete_command(std::move(words), request, {"-J", request.tag});
}

/// sbatch prints "5" or "5;cluster", or a sentence if a site's wrapper drops --parsable.
std::optional<std::string> read_handle(std::string_view line) {
    if (constexpr std::string_view prefix = "Submitted batch job "; line.starts_with(prefix))
        line = split(line.substr(prefix.size()), ' ').front();
    const std::string_view id = split(line, ';').front();
    return is_number(id) ? std::optional{std::string{id}} : std::nullopt;
}

BatchState state_of(std::string_view state, std::string_view reason) {
    if (is_one_of(state, {"COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL", "PREEMPTED",
                          "OUT_OF_MEMORY", "BOOT_FAIL", "DEADLINE"}))
        return BatchState::over;
    if (!is_one_of(state, {"PENDING", "CONFIGURING", "REQUEUED"})) return BatchState::running;
    const bool can_never_start =
        is_one_of(reason, {"PartitionTimeLimit", "PartitionNodeLimit", "PartitionConfig", "BadConstraints",
                           "InvalidAccount", "InvalidQOS", "AccountNotAllowed", "QOSNotAllowed"}) ||
        (reason.find("Max") != std::string_view::npos && reason.find("PerJob") != std::string_view::npos);
    return can_never_start ? BatchState::stuck : BatchState::waiting;
}

std::vector<BatchJob> read_listing(std::string_view text) {
    std::vector<BatchJob> jobs;
    for (const std::string_view line : split(text, '\n')) {
        const auto fields = split(trim(line), '|');
        if (fields.size() != 4) continue;
        const BatchState state = state_of(fields[1], fields[2]);
        const std::string_view reason = state == BatchState::over ? fields[1] : fields[2];
        jobs.push_back({std::string{fields[0]}, std::string{fields[3]}, state,
                        std::string{reason == "None" ? "" : reason}, fields[1] == "NODE_FAIL"});
    }
    return jobs;
}

/// Parses a time such as "10:00", "1:00:00" or "1-00:00:00".
std::optional<Duration> read_time(std::string_view text) {
    const auto colons = std::ranges::count(text, ':');
    if (colons == 0) return std::nullopt;
    return parse_duration(fmt::format("{}{}", colons == 1 ? "0:" : "", text));
}

QueueDescription read_description(const std::string& queue, std::string_view text) {
    QueueDescription shape;
    Argv known;
    int widest = limits::nodes;
    for (const std::string_view line : split(text, '\n')) {
        const auto fields = split(trim(line), '|');
        if (fields.size() != 6) continue;
        const std::string& name = known.emplace_back(split(fields[0], '*').front());
        if (queue.empty() ? !fields[0].ends_with('*') : std::ranges::count(comma_list(queue), name) == 0)
            continue;
        const int cores = to_integer<int>(fields[1]).value_or(1);
        const std::int64_t memory = to_integer<int>(fields[2]).value_or(0) * mebibyte;
        shape.cores = std::min(shape.cores.value_or(cores), cores);
        // Where memory is not scheduled, a node is listed with 1M.
        if (memory > mebibyte) shape.memory = std::min(shape.memory.value_or(memory), memory);
        shape.largest = {std::max(shape.largest.cores, cores),
                         shape.memory ? std::max(shape.largest.memory, memory) : 0};
        shape.time_limit = std::max(shape.time_limit, read_time(fields[3]));
        shape.nodes = shape.nodes.value_or(0) + to_integer<int>(fields[4]).value_or(0);
        widest = to_integer<int>(split(fields[5], '-').back()).value_or(widest);
    }
    if (!shape.nodes) refuse_queue(queue, known);
    shape.nodes = std::min(shape.nodes.value_or(widest), widest);
    return shape;
}

/// A node has a line for each queue that it is in. The state filter also matches nodes that still run jobs.
std::map<std::string, std::string> read_drained(std::string_view text) {
    std::map<std::string, std::string> reasons;
    for (const std::string_view line : split(text, '\n')) {
        const std::vector<std::string_view> fields = split(trim(line), '|');
        if (fields.size() >= 3 && fields[0] == "drained") reasons[std::string{fields[1]}] = fields[2];
    }
    return reasons;
}

constexpr auto refusals = std::to_array<std::string_view>(
    {"Invalid ", "invalid ", "unrecognized option", "Job violates accounting", "Requested ",
     "Node count specification", "More processors requested", "Memory specification",
     "Unable to contact slurm controller (connect failure)", "not permitted", "Access/permission denied",
     "Required partition not available", "reservation"});

}  // namespace

constexpr Driver slurm{
    .submit = submit,
    .read_handle = read_handle,
    .refusals = refusals,
    .list = [](const std::string& user) -> Argv {
        return {"squeue", "-h", "-a", "-t", "all", "-u", user, "-o", "%i|%T|%r|%j"};
    },
    .read_listing = read_listing,
    .cancel = [](const std::string& handle) -> Argv { return {"scancel", handle}; },
    .starter = R"(srun --ntasks-per-node=1 ${SLURM_CPUS_PER_TASK:+-c $SLURM_CPUS_PER_TASK} --export=ALL \
    --cpu-bind=none --mpi=none --kill-on-bad-exit=0 --no-kill --wait=0 "$@")",
    .timing = R"(times=$(SLURM_TIME_FORMAT=%s timeout 10 squeue -h -j "$SLURM_JOB_ID" -o '%S %e')
began=${times% *} ends=${times#* })",
    .hosts = "scontrol show hostnames",
    .describe = []() -> Argv { return {"sinfo", "-h", "-a", "-e", "-o", "%P|%c|%m|%l|%D|%s"}; },
    .read_description = read_description,
    .list_drained = []() -> Argv {
        return {"sinfo", "-h", "-a", "-N", "-t", "drain", "-o", "drained|%N|%E"};
    },
    .read_drained = read_drained,
};

}  // namespace htcgrid::controller
