#include "cli/slurm/step_plan.hpp"

#include <algorithm>
#include <numeric>

#include <fmt/format.h>

#include "cli/slurm/formats.hpp"
#include "libhtcgrid/base/gpus.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/model/indices.hpp"
#include "workflow/batch/prologue.hpp"
#include "workflow/batch/slurm.hpp"
#include "workflow/batch/slurm_names.hpp"

namespace htcgrid::slurm {
namespace {

using workflow::positive_count;

/// srun has these beside most of sbatch's options. Within a job, Slurm too ignores those that ask for an
/// allocation.
constexpr std::string_view own_step_options =
    "accel-bind= cpu-bind= cpu_bind= X,disable-status exact external-launcher I,immediate? jobid= "
    "K,kill-on-bad-exit? "
    "l,label mpi= msg-timeout= multi-prog overlap E,preserve-env quit-on-interrupt r,relative= resv-ports? "
    "slurmd-debug= T,threads= u,unbuffered W,wait= whole";
constexpr std::string_view unsupported_step_options =
    "bcast? epilog= het-group= Z,no-allocate prolog= pty? task-epilog= task-prolog= x11?";
constexpr std::string_view only_sbatch_options =
    "array batch export-file get-user-env ignore-pbs kill-on-invalid-dep no-requeue parsable requeue wait "
    "wait-all-nodes wrap";

/// Each option with the variables that can give it, of which the later wins.
constexpr std::string_view step_variables =
    "cpus-per-task:SRUN_CPUS_PER_TASK error:SLURM_STDERRMODE exact:SLURM_EXACT export:SLURM_EXPORT_ENV "
    "export:SRUN_EXPORT_ENV gpu-bind:SLURM_GPU_BIND gpus-per-task:SLURM_GPUS_PER_TASK input:SLURM_STDINMODE "
    "kill-on-bad-exit:SLURM_KILL_BAD_EXIT label:SLURM_LABELIO mpi:SLURM_MPI_TYPE ntasks:SLURM_NPROCS "
    "ntasks:SLURM_NTASKS ntasks-per-gpu:SLURM_NTASKS_PER_GPU open-mode:SLURM_OPEN_MODE "
    "output:SLURM_STDOUTMODE "
    "overcommit:SLURM_OVERCOMMIT overlap:SLURM_OVERLAP unbuffered:SLURM_UNBUFFEREDIO wait:SLURM_WAIT";

std::string value_in(const Environment& variables, const std::string& name,
                     const std::string& otherwise = "") {
    const auto found = variables.find(name);
    return found == variables.end() ? otherwise : found->second;
}

/// Parses the file of --multi-prog, each line of which has ranks and their command.
std::vector<std::vector<std::string>> commands_by_rank(std::string_view programs, int ranks, Words more) {
    std::vector<std::vector<std::string>> commands(ranks);
    for (workflow::LineReader lines{programs}; const auto line = lines.next();) {
        std::vector<std::string> words = workflow::directive_words(line->text, workflow::Dialect::pbs);
        if (words.size() < 2) refuse("line {} of the file of --multi-prog names no program", line->number);
        const std::vector<IndexRange> named = words.front() == "*" ? std::vector<IndexRange>{{0, ranks - 1}}
                                                                   : parse_array(words.front()).ranges;
        for (int rank = 0, offset = 0; rank < ranks; ++rank) {
            const bool is_named =
                std::ranges::any_of(named, [&](const IndexRange& range) { return contains(range, rank); });
            if (!is_named || !commands[rank].empty()) continue;
            for (const std::string& word : std::span{words}.subspan(1))
                commands[rank].push_back(
                    replace_all(replace_all(word, "%t", std::to_string(rank)), "%o", std::to_string(offset)));
            commands[rank].insert(commands[rank].end(), more.begin(), more.end());
            ++offset;
        }
    }
    if (std::ranges::any_of(commands, [](const auto& command) { return command.empty(); }))
        refuse("the file of --multi-prog has no program for some of the {}", count_of(ranks, "task"));
    return commands;
}

class StepPlanner {
public:
    StepPlanner(ParsedOptions options, const Environment& variables)
        : options_{std::move(options)}, variables_{variables} {
        std::vector<Option> from_variables;
        for (const std::string_view entry : split(step_variables, ' ')) {
            const std::vector<std::string_view> names = split(entry, ':');
            if (const auto found = variables.find(std::string{names.back()}); found != variables.end())
                from_variables.push_back(
                    {std::string{names.front()}, found->second, {"the variable " + found->first}});
        }
        options_.options.insert(options_.options.begin(), from_variables.begin(), from_variables.end());
    }

    StepPlan plan(std::string_view programs) {
        check_one_node();
        int ranks = 1;
        read("ntasks-per-node", [&](Text text) { ranks = positive_count(text); });
        read("ntasks", [&](Text text) { ranks = workflow::whole_number(text, 1, limits::slots); });
        plan_.commands = has("multi-prog")
                             ? commands_by_rank(programs, ranks, std::span{options_.operands}.subspan(1))
                             : std::vector(ranks, options_.operands);
        plan_cpus();
        plan_devices();
        plan_streams();
        plan_ending();
        plan_mpi();
        plan_environment();
        return plan_;
    }

private:
    using Text = const std::string&;

    /// A variable turns its option off with the value 0.
    [[nodiscard]] bool has(std::string_view name) const {
        const Option* const option = options_.find(name);
        return option != nullptr && !is_listed(option->text(), "0 =0");
    }

    void read(std::string_view name, const std::function<void(Text)>& reader) const {
        if (const Option* const option = options_.find(name))
            workflow::with_option(*option, [&] { reader(option->text()); });
    }

    void check_one_node() const {
        const std::string host = value_in(variables_, "SLURMD_NODENAME", host_name());
        const auto is_ours = [&](const std::string& name) {
            return split(name, '.').front() == split(host, '.').front();
        };
        int nodes = to_integer<int>(value_in(variables_, "SLURM_JOB_NUM_NODES")).value_or(1);
        read("nodes", [&](Text text) { nodes = workflow::slurm_node_range(text).first; });
        read("ntasks", [&](Text text) {
            nodes = options_.find("nodes") == nullptr ? std::min(nodes, positive_count(text)) : nodes;
        });
        if (nodes > 1) refuse("a step on {} nodes needs a job with as many, at a site that has Slurm", nodes);
        read("nodelist", [&](Text text) {
            if (!std::ranges::all_of(expand_hosts(text), is_ours))
                refuse("the job has only the node {}", printable(host));
        });
        read("relative", [](Text text) { static_cast<void>(workflow::whole_number(text, 0, 0)); });
        read("jobid", [&](Text text) {
            if (text != value_in(variables_, "SLURM_JOB_ID"))
                refuse("a step can be started only in the caller's own job");
        });
    }

    void plan_cpus() {
        plan_.job_cpus = to_integer<int>(value_in(variables_, "HTCGRID_CPUS")).value_or(1);
        read("cpus-per-task", [&](Text text) { plan_.cpus_per_rank = positive_count(text); });
        const std::int64_t wanted = std::int64_t{plan_.ranks()} * plan_.cpus_per_rank.value_or(1);
        if (wanted > plan_.job_cpus && !has("overcommit"))
            refuse("More processors requested than permitted: the step asks for {}, and the job has {}",
                   wanted, plan_.job_cpus);
        const bool is_exact = !has("whole") && (plan_.cpus_per_rank || has("exact") || has("exclusive"));
        plan_.cpus =
            is_exact ? static_cast<int>(std::min<std::int64_t>(wanted, plan_.job_cpus)) : plan_.job_cpus;
        // A step within a step would wait for ever for the cores of the outer one.
        plan_.overlaps = has("overlap") || has("external-launcher") || variables_.contains("SLURM_STEP_ID");
    }

    void plan_devices() {
        const bool is_in_script = variables_.contains("SLURM_JOB_ID");
        plan_.job_devices = is_in_script ? comma_list(value_in(variables_, "SLURM_JOB_GPUS"))
                                         : gpus_selected_by(variables_).devices;
        std::int64_t devices = std::ssize(plan_.job_devices);
        std::string binding;
        read("ntasks-per-gpu", [&](Text text) { binding = "single:" + text; });
        read("gpus-per-task", [&](Text text) {
            const int each = workflow::slurm_device_count(text);
            devices = std::int64_t{each} * plan_.ranks();
            if (each > 0) binding = fmt::format("per_task:{}", each);
        });
        read("gres", [&](Text text) {
            devices = 0;
            for (const workflow::GenericResource& resource : workflow::generic_resources(text))
                devices += resource.name == "gpu"
                               ? static_cast<int>(std::min<double>(resource.count, limits::nodes))
                               : 0;
        });
        for (const char* const name : {"gpus", "gpus-per-node"})
            read(name, [&](Text text) { devices = workflow::slurm_device_count(text); });
        if (devices > std::ssize(plan_.job_devices))
            refuse("the step asks for {}, and the job has {}", count_of(devices, "GPU"),
                   plan_.job_devices.size());
        plan_.devices = static_cast<int>(devices);
        read("gpu-bind", [&](Text text) { binding = replace_all(text, "verbose,", ""); });
        if (devices > 0 && !binding.empty() && !is_listed(binding, "none closest verbose"))
            with_subject([] { return "--gpu-bind"; }, [&] { bind_devices(binding); });
    }

    void bind_devices(Text binding) {
        const std::vector<std::string_view> parts = split(binding, ':');
        if (parts.size() != 2 || !is_listed(parts.front(), "per_task single map_gpu"))
            refuse("{} is not supported", quote(binding));
        const std::vector<std::string_view> values = split(parts.back(), ',');
        for (int rank = 0; rank < plan_.ranks(); ++rank) {
            std::vector<int>& positions = plan_.device_positions.emplace_back();
            if (parts.front() == "map_gpu") {
                positions = {workflow::whole_number(values[rank % values.size()], 0, plan_.devices - 1)};
            } else if (parts.front() == "single") {
                positions = {rank / positive_count(parts.back()) % plan_.devices};
            } else {
                const int each = workflow::whole_number(parts.back(), 1, plan_.devices);
                for (int device = 0; device < each; ++device)
                    positions.push_back((rank * each + device) % plan_.devices);
            }
        }
    }

    void plan_streams() {
        read("chdir", [&](Text text) { plan_.directory = text; });
        read("input", [&](Text text) { plan_.input = text; });
        const auto pattern_in = [](Text text) {
            if (to_integer<int>(text)) refuse("the output of one task alone is not supported");
            return text == "all" ? "" : text;
        };
        read("output", [&](Text text) { plan_.output = plan_.error = pattern_in(text); });
        read("error", [&](Text text) { plan_.error = pattern_in(text); });
        read("open-mode", [&](Text text) { plan_.appends = lower_case(text).starts_with('a'); });
        plan_.labels_lines = has("label");
        plan_.is_unbuffered = has("unbuffered");
    }

    void plan_ending() {
        plan_.kills_on_failure = has("kill-on-bad-exit");
        read("time", [&](Text text) { plan_.time_limit = workflow::slurm_time(text); });
        read("wait", [&](Text text) {
            plan_.wait_after_first_exit = std::chrono::seconds{workflow::count_or_zero(text)};
        });
    }

    void plan_mpi() {
        plan_.offers_pmi = plan_.offers_pmix = plan_.ranks() > 1;
        read("mpi", [&](Text kind) {
            if (!is_listed(kind, "none pmi2") && !kind.starts_with("pmix"))
                refuse("{} is not one of none, pmi2 and pmix", quote(kind));
            plan_.offers_pmi = plan_.offers_pmi && kind != "none";
            plan_.offers_pmix = plan_.offers_pmix && kind.starts_with("pmix");
        });
    }

    void plan_environment() {
        Environment& environment = plan_.environment = variables_;
        read("export", [&](Text text) {
            const workflow::ExportedVariables exported = workflow::exported_variables(text);
            std::erase_if(environment, [&](const auto& variable) {
                const std::string& name = variable.first;
                const bool describes_job = name.starts_with("SLURM") || name.starts_with("HTCGRID_") ||
                                           is_gpu_variable(name) || name == "TMPDIR";
                return !exported.are_all && !describes_job && std::ranges::count(exported.named, name) == 0;
            });
            // With ALL, a variable that srun has wins over the value in the list.
            for (const std::string& entry : exported.named) {
                if (const std::size_t equals = entry.find('='); equals != std::string::npos)
                    environment.try_emplace(entry.substr(0, equals), entry.substr(equals + 1));
            }
        });
        const std::string ranks = std::to_string(plan_.ranks());
        std::vector<int> all_ranks(plan_.ranks());
        std::iota(all_ranks.begin(), all_ranks.end(), 0);
        if (!has("preserve-env")) {
            environment["SLURM_NTASKS"] = environment["SLURM_NPROCS"] = environment["SLURM_TASKS_PER_NODE"] =
                ranks;
            environment["SLURM_NNODES"] = "1";
        }
        if (plan_.cpus_per_rank) environment["SLURM_CPUS_PER_TASK"] = std::to_string(*plan_.cpus_per_rank);
        const bool has_default_threads = value_in(variables_, workflow::default_threads_variable, "none") ==
                                         value_in(environment, "OMP_NUM_THREADS");
        if (has_default_threads)
            environment["OMP_NUM_THREADS"] =
                std::to_string(plan_.cpus_per_rank.value_or(std::max(plan_.cpus / plan_.ranks(), 1)));
        read("job-name", [&](Text text) { environment["SLURM_JOB_NAME"] = text; });
        environment["SLURM_CPUS_ON_NODE"] = std::to_string(plan_.cpus);
        environment["SLURM_GTIDS"] = fmt::format("{}", fmt::join(all_ranks, ","));
        environment["SLURM_LAUNCH_NODE_IPADDR"] = environment["SLURM_SRUN_COMM_HOST"] = "127.0.0.1";
        environment["SLURM_NODEID"] = "0";
        environment["SLURM_STEP_NODELIST"] = value_in(variables_, "SLURMD_NODENAME", host_name());
        environment["SLURM_STEP_NUM_NODES"] = "1";
        environment["SLURM_STEP_NUM_TASKS"] = environment["SLURM_STEP_TASKS_PER_NODE"] = ranks;
    }

    ParsedOptions options_;
    const Environment& variables_;
    StepPlan plan_;
};

}  // namespace

const std::string& srun_syntax() {
    static const std::string syntax = [] {
        std::string all = fmt::format("{} {}", own_step_options, unsupported_step_options);
        for (const std::string_view entry : split(workflow::sbatch_syntax(), ' ')) {
            const std::string_view name = split(entry.substr(0, entry.find_first_of("=?")), ',').back();
            if (!is_listed(name, only_sbatch_options)) all += fmt::format(" {}", entry);
        }
        return all;
    }();
    return syntax;
}

void check_step_options(const ParsedOptions& options) {
    for (const Option& option : options.options) {
        if (workflow::has_option(unsupported_step_options, option.name) ||
            option.name.starts_with("container") || is_listed(option.name, "gid uid test-only"))
            refuse("the option {} is not supported", option.spelling());
    }
    if (options.operands.empty()) refuse("No command given to execute");
    if (std::ranges::count(options.operands, ":") > 0)
        refuse("a heterogeneous step is not supported", Remedy{"use --multi-prog"});
}

StepPlan plan_step(const ParsedOptions& options, const Environment& variables, std::string_view programs) {
    return StepPlanner{options, variables}.plan(programs);
}

Environment rank_environment(const StepPlan& plan, int step, int rank, std::span<const std::string> devices) {
    Environment environment = plan.environment;
    environment["SLURM_STEP_ID"] = environment["SLURM_STEPID"] = std::to_string(step);
    environment["SLURM_PROCID"] = environment["SLURM_LOCALID"] = std::to_string(rank);
    if (plan.job_devices.empty()) return environment;
    std::vector<std::string> seen{devices.begin(), devices.end()};
    environment["SLURM_STEP_GPUS"] = fmt::format("{}", fmt::join(seen, ","));
    environment["SLURM_GPUS_ON_NODE"] = std::to_string(seen.size());
    if (!plan.device_positions.empty()) {
        seen.clear();
        for (const int position : plan.device_positions[rank]) seen.push_back(devices[position]);
    }
    environment[gpus_selected_by(plan.environment).variable] = fmt::format("{}", fmt::join(seen, ","));
    return environment;
}

std::map<char, std::string> job_placeholders(const Environment& variables) {
    const std::string id = value_in(variables, "SLURM_JOB_ID", value_in(variables, "HTCGRID_JOB_ID"));
    return {{'j', id},
            {'A', value_in(variables, "SLURM_ARRAY_JOB_ID", id)},
            {'a', value_in(variables, "SLURM_ARRAY_TASK_ID", workflow::no_array_index)},
            {'u', value_in(variables, "SLURM_JOB_USER", value_in(variables, "USER"))},
            {'x', value_in(variables, "SLURM_JOB_NAME")}};
}

}  // namespace htcgrid::slurm
