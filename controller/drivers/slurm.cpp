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

SubmitCommand submit(const BatchRequest& request) {
    const SiteDefinition& site = request.site;
    const SubmitOption exclusive{"exclusive", word_if(request.is_whole_node, "--exclusive"),
                                 "--oversubscribe -s"};
    const bool has_all_cores = request.is_whole_node && keeps_option(site, exclusive);
    const int cores_per_task = request.ranks ? request.cores_per_rank : request.cores;
    const bool names_cores = request.ranks ? cores_per_task > 1 : !has_all_cores;
    const std::int64_t devices = request.devices_per_node();
    SubmitCommand command{.program = {"sbatch"}};
    command.options = {
        {"id", {"--parsable"}},
        {"rerun", {"--no-requeue"}},
        {"nodes", {"-N", std::to_string(request.nodes)}},
        {"time", {"-t", whole_minutes(request.time)}},
        {"output", {"-o", log_path(request), "--open-mode=append"}},
        {"tasks", {fmt::format("--ntasks-per-node={}", request.ranks.value_or(1))}},
        exclusive,
        {"cores", word_if(names_cores, fmt::format("--cpus-per-task={}", cores_per_task)), "--cpus-per-gpu"},
        // Without this, each hardware thread would count as one of those cores.
        {"cores", word_if(request.needs_whole_cores, "--threads-per-core=1"), "--hint"},
        {"memory",
         word_if(request.memory || request.is_whole_node,
                 fmt::format("--mem={}M", request.memory.value_or(0) / mebibyte)),
         "--mem --mem-per-cpu --mem-per-gpu"},
        {"gpus", word_if(devices > 0, fmt::format("--gres=gpu:{}", devices)),
         "--gpus -G --gpus-per-node --gpus-per-socket --gpus-per-task"},
        // One dead node need not end the others.
        {"survive", word_if(!request.ranks, "--no-kill")},
        {"queue", with_value("-p", site.queue)},
        {"project", with_value("-A", request.project)},
        {"qos", with_prefix("--qos=", request.qos())},
        {"constraint", with_prefix("--constraint=", request.constraint())},
        {"reservation", with_value("--reservation", request.reservation())},
        {"begin", word_if(request.begin.has_value(),
                          fmt::format("--begin=now+{}",
                                      std::chrono::ceil<std::chrono::seconds>(request.begins_in).count()))},
        {"name", {"-J", request.tag}}};
    return command;
}

/// sbatch prints "5" or "5;cluster", or a sentence if a site's wrapper drops --parsable.
std::optional<std::string> read_handle(std::string_view line) {
    if (constexpr std::string_view prefix = "Submitted batch job "; line.starts_with(prefix))
        line = split(line.substr(prefix.size()), ' ').front();
    const std::string_view id = split(line, ';').front();
    return is_number(id) ? std::optional{std::string{id}} : std::nullopt;
}

/// PartitionNodeLimit is not among these reasons, since it may only mean that nodes are down.
bool can_never_start(std::string_view reason) {
    const auto has = [&](std::string_view part) { return reason.find(part) != std::string_view::npos; };
    return is_one_of(reason, {"PartitionTimeLimit", "PartitionConfig", "BadConstraints", "InvalidAccount",
                              "InvalidQOS", "AccountNotAllowed", "QOSNotAllowed", "MaxMemPerLimit"}) ||
           reason.starts_with("QOSMin") || (has("Max") && (has("PerJob") || has("PerNode")));
}

BatchState state_of(std::string_view state, std::string_view reason) {
    if (is_one_of(state, {"COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL", "PREEMPTED",
                          "OUT_OF_MEMORY", "BOOT_FAIL", "DEADLINE"}))
        return BatchState::over;
    if (!is_one_of(state, {"PENDING", "CONFIGURING", "REQUEUED"})) return BatchState::running;
    return can_never_start(reason) ? BatchState::stuck : BatchState::waiting;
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
        shape.name = queue.empty() ? name : queue;
        shape.least_nodes = std::max(to_integer<int>(split(fields[5], '-').front()).value_or(1), 1);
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

std::string queue_in_arguments(const Argv& arguments) {
    std::string queue;
    std::string_view previous;
    for (const std::string& word : arguments) {
        if (is_one_of(previous, {"-p", "--partition"})) queue = word;
        for (const std::string_view prefix : {"-p", "--partition="}) {
            if (word.starts_with(prefix)) queue = word.substr(prefix.size());
        }
        previous = word;
    }
    return queue;
}

/// The script prints the configuration, and then one node of each kind that the queue has.
Argv describe_details(const std::string& queue) {
    constexpr const char* script = R"sh(set -f; scontrol show config || exit
sinfo -h -e -p "$1" -o 'OverSubscribe=%h'
for nodes in $(sinfo -h -e -p "$1" -o '%c %m %X %Y %Z %N' | cut -d' ' -f6 | head -n 20); do
    scontrol -o show node "$(scontrol show hostnames "$nodes" | head -n 1)"
done)sh";
    return {"sh", "-c", script, "scontrol", queue};
}

/// sinfo counts hardware threads as cores, and includes the cores and memory that are kept for the system.
void read_node(std::string_view line, std::optional<int>& cores, QueueDescription& shape) {
    const std::vector<std::string_view> fields = split(line, ' ');
    const auto number_of = [&](std::string_view key) {
        const auto field =
            std::ranges::find_if(fields, [&](std::string_view one) { return one.starts_with(key); });
        return field == fields.end() ? std::nullopt : to_integer<int>(field->substr(key.size()));
    };
    const int all = number_of("CPUTot=").value_or(1);
    const int physical = number_of("Sockets=").value_or(1) * number_of("CoresPerSocket=").value_or(all);
    const int threads = std::max(all / std::max(physical, 1), 1);
    const int usable =
        number_of("CPUEfctv=").value_or(all - number_of("CoreSpecCount=").value_or(0) * threads) / threads;
    cores = std::clamp(usable, 1, cores.value_or(limits::slots));
    shape.has_threads = shape.has_threads || threads > 1;
    const std::int64_t memory =
        (number_of("RealMemory=").value_or(0) - number_of("MemSpecLimit=").value_or(0)) * mebibyte;
    if (shape.memory && memory > 0) shape.memory = std::min(*shape.memory, memory);
}

void read_details(QueueDescription& shape, std::string_view text) {
    std::optional<int> cores;
    bool is_exclusive = false;
    for (const std::string_view line : split(text, '\n')) {
        if (line.starts_with("SelectType ")) {
            shape.has_details = true;
            shape.shares_nodes = line.find("select/cons_") != std::string_view::npos;
        }
        if (line == "OverSubscribe=EXCLUSIVE") is_exclusive = true;
        if (line.starts_with("NodeName=")) read_node(line, cores, shape);
    }
    shape.shares_nodes = shape.shares_nodes && !is_exclusive;
    if (cores) shape.cores = cores;
}

/// A node has a line for each queue that it is in. The state filter also matches nodes that still run
/// jobs.
std::map<std::string, std::string> read_drained(std::string_view text) {
    std::map<std::string, std::string> reasons;
    for (const std::string_view line : split(text, '\n')) {
        const std::vector<std::string_view> fields = split(trim(line), '|');
        if (fields.size() >= 3 && fields[0] == "drained") reasons[std::string{fields[1]}] = fields[2];
    }
    return reasons;
}

/// The last two are from the filters of TACC and NERSC. No entry may be a word that a banner could hold.
constexpr auto refusals = std::to_array<std::string_view>(
    {"sbatch: error: ", "sbatch: fatal: ", "sbatch: unrecognized option", "sbatch: invalid option",
     "sbatch: option ", "allocation failure: ", "...FAILED", "does not match any supported policy"});
constexpr auto doubts = std::to_array<std::string_view>(
    {"timed out", "Zero Bytes were transmitted", "Unexpected message", "Transport endpoint",
     "Connection reset", "Broken pipe", "(send failure)", "(receive failure)", "(shutdown failure)",
     "Message send failure", "Message receive failure", "Communication shutdown failure",
     "Insane message length", "Protocol authentication"});
constexpr auto check_only = std::to_array<std::string_view>({"--test-only"});

}  // namespace

constexpr Driver slurm{
    .submit = submit,
    .read_handle = read_handle,
    .refusals = refusals,
    .doubts = doubts,
    .check_only = check_only,
    .list = [](const std::string& user) -> Argv {
        return {"squeue", "-h", "-a", "-t", "all", "-u", user, "-o", "%i|%T|%r|%j"};
    },
    .read_listing = read_listing,
    .cancel = [](const std::string& handle) -> Argv { return {"scancel", handle}; },
    .starter = R"(srun --ntasks-per-node=1 ${SLURM_CPUS_PER_TASK:+-c $SLURM_CPUS_PER_TASK} --export=ALL \
    --cpu-bind=none --mpi=none --kill-on-bad-exit=0 --no-kill --wait=0 "$@")",
    // The user's own layout of tasks must not shape our step, which has one task with all that each node has.
    .starter_in_users_job = R"([ "$HTCGRID_NODES" != 1 ] || [ -z "$SLURMD_NODENAME" ] || exec "$@"
unset SLURM_NTASKS SLURM_NPROCS SLURM_NTASKS_PER_NODE SLURM_NTASKS_PER_CORE SLURM_NTASKS_PER_SOCKET SLURM_NTASKS_PER_GPU
unset SLURM_CPUS_PER_TASK SRUN_CPUS_PER_TASK SLURM_CPUS_PER_GPU SLURM_TRES_PER_TASK SLURM_GPUS_PER_TASK SLURM_EXACT
unset SLURM_GPU_BIND SLURM_TRES_BIND SLURM_DISTRIBUTION SLURM_HINT SLURM_LABELIO
exec srun --nodes="$HTCGRID_NODES" --ntasks="$HTCGRID_NODES" --ntasks-per-node=1 --whole --overlap --export=ALL \
    --cpu-bind=none --mpi=none --kill-on-bad-exit=0 --no-kill --wait=0 "$@")",
    // NODE_FAIL confirms nothing, since the node may only be cut off. %A is also the number of an array's
    // element.
    .has_ended = R"sh([ "$(scontrol show config | sed -n 's/^ClusterName *= *//p')" = "$2" ] || exit
jobs=$(squeue -h -a -t all -u "$(id -un)" -o '%A %T') || exit
! echo "$jobs" | grep "^$1 " | grep -qvE ' (COMPLETED|FAILED|CANCELLED|TIMEOUT|PREEMPTED|OUT_OF_MEMORY|DEADLINE)$')sh",
    // One element of an array has the array's own number, for which squeue would list them all.
    .timing = R"(element=${SLURM_ARRAY_JOB_ID:+${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID}
times=$(SLURM_TIME_FORMAT=%s timeout 10 squeue -h -j "${element:-$SLURM_JOB_ID}" -o '%S %e')
began=${times% *} ends=${times#* }
ends=${ends:-$SLURM_JOB_END_TIME})",
    .hosts = "scontrol show hostnames",
    .describe = []() -> Argv { return {"sinfo", "-h", "-a", "-e", "-o", "%P|%c|%m|%l|%D|%s"}; },
    .read_description = read_description,
    .queue_in_arguments = queue_in_arguments,
    .describe_details = describe_details,
    .read_details = read_details,
    .list_drained = []() -> Argv {
        return {"sinfo", "-h", "-a", "-N", "-t", "drain", "-o", "drained|%N|%E"};
    },
    .read_drained = read_drained,
};

}  // namespace htcgrid::controller
