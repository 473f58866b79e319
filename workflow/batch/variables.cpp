#include "workflow/batch/variables.hpp"

#include <fmt/format.h>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/indices.hpp"
#include "workflow/batch/prologue.hpp"
#include "workflow/batch/slurm_names.hpp"

namespace htcgrid::workflow {
namespace {

/// Names, each with a value that is a single shell word.
using ShellVariables = std::map<std::string, std::string>;

constexpr const char* node_cpus_word = R"("$HTCGRID_CPUS")";

std::string export_line(const ShellVariables& variables) {
    std::string line = "export";
    for (const auto& [name, word] : variables) line += fmt::format(" {}={}", name, word);
    return line + "\n";
}

/// Returns Slurm's form of a count for each node, such as 4(x2),3. The counts may be shell words.
std::string counts_by_node(const std::string& more, int nodes_with_more, const std::string& less, int nodes) {
    std::vector<std::string> runs;
    for (const auto& [count, repeats] : {std::pair{more, nodes_with_more}, {less, nodes - nodes_with_more}}) {
        if (repeats > 0) runs.push_back(repeats == 1 ? count : fmt::format("{}'(x{})'", count, repeats));
    }
    return fmt::format("{}", fmt::join(runs, ","));
}

class VariablesWriter {
public:
    VariablesWriter(const BatchScript& script, std::string submit_directory)
        : script_{script},
          job_{script.job},
          layout_{script.layout},
          submit_directory_{std::move(submit_directory)} {}

    [[nodiscard]] std::string code() const {
        if (script_.dialect == Dialect::none) return "";
        ShellVariables common{{"ENVIRONMENT", "BATCH"}, {"HOSTNAME", host_word}};
        for (const auto& [name, value] : script_.variables) common[name] = shell_quote(value);
        std::string text = job_.own_allocation ? allocation_code() : "";
        text += export_line(common);
        if (script_.dialect == Dialect::slurm) return text + slurm_code();
        return text + (script_.dialect == Dialect::pbs ? pbs_code() : grid_engine_code());
    }

private:
    [[nodiscard]] bool is_array() const { return !job_.array.empty(); }
    [[nodiscard]] std::int64_t processes() const {
        return std::int64_t{layout_.ranks} * script_.processes_per_rank;
    }

    [[nodiscard]] std::string queue_word() const {
        return script_.queues.size() == 1 ? shell_quote(script_.queues.front()) : R"("$HTCGRID_SITE")";
    }

    /// In the job's own allocation the scheduler's id is kept, because MPI looks for it.
    [[nodiscard]] std::string qsub_id(const char* name, const std::string& word) const {
        return job_.own_allocation ? fmt::format("${{{}:-{}}}", name, word) : word;
    }

    /// Returns each node's number of ranks, times `factor`.
    [[nodiscard]] std::string ranks_by_node(std::int64_t factor) const {
        const std::int64_t least = layout_.ranks / layout_.nodes;
        return counts_by_node(std::to_string((least + 1) * factor), layout_.ranks % layout_.nodes,
                              std::to_string(least * factor), layout_.nodes);
    }

    /// Returns a loop that runs `body` for each node, with its $htcgrid_name and its $htcgrid_count of
    /// processes.
    [[nodiscard]] std::string for_each_node(std::string_view body) const {
        return fmt::format(
            R"sh(for htcgrid_node in "${{!htcgrid_hosts[@]}}"; do
htcgrid_name=${{htcgrid_hosts[htcgrid_node]}} htcgrid_count=$((({} + (htcgrid_node < {})) * {}))
{}
done)sh",
            layout_.ranks / layout_.nodes, layout_.ranks % layout_.nodes, script_.processes_per_rank, body);
    }

    [[nodiscard]] std::string pbs_node_file() const {
        return "export PBS_NODEFILE=$HTCGRID_PRIVATE_DIR/nodes\n" +
               for_each_node(R"(while ((htcgrid_count--)); do echo "$htcgrid_name"; done)") +
               R"( >"$PBS_NODEFILE")"
               "\n";
    }

    [[nodiscard]] std::string grid_engine_host_file() const {
        return "export PE_HOSTFILE=$HTCGRID_PRIVATE_DIR/hosts\n" +
               for_each_node(
                   R"(echo "$htcgrid_name $htcgrid_count ${QUEUE-htcgrid}@$htcgrid_name UNDEFINED")") +
               R"( >"$PE_HOSTFILE")"
               "\n";
    }

    /// An allocation has the same number of ranks on each node. MPI must find the script's numbers instead,
    /// wherever the site's own scheduler tells it to look.
    [[nodiscard]] std::string allocation_code() const {
        std::string text =
            R"sh([ -z "${HTCGRID_MACHINE_FILE-}" ] || mapfile -t htcgrid_hosts < <(uniq "$HTCGRID_MACHINE_FILE")
)sh";
        text += fmt::format("if [ -n \"${{PBS_NODEFILE-}}\" ]; then\n{}fi\n", pbs_node_file());
        text += fmt::format("if [ -n \"${{PE_HOSTFILE-}}\" ]; then\n{}fi\n", grid_engine_host_file());
        if (script_.dialect == Dialect::slurm) {
            return text +
                   "unset "
                   "SLURM_{NTASKS,NPROCS,NTASKS_PER_NODE,CPUS_PER_TASK,MEM_PER_NODE,MEM_PER_CPU,JOB_ACCOUNT,"
                   "OPEN_MODE}"
                   "\n";
        }
        const std::string count = std::to_string(processes());
        return text + R"([ -z "${SLURM_JOB_ID-}" ] || )" +
               export_line({{"SLURM_NTASKS", count},
                            {"SLURM_NPROCS", count},
                            {"SLURM_TASKS_PER_NODE", ranks_by_node(script_.processes_per_rank)}});
    }

    [[nodiscard]] std::string pbs_code() const {
        const std::string id =
            is_array() ? fmt::format("{}'['{}']'", job_id_word, task_index_word) : job_id_word;
        ShellVariables all{{"PBS_JOBID", qsub_id("PBS_JOBID", id)},
                           {"PBS_JOBNAME", shell_quote(job_.name)},
                           {"PBS_JOBDIR", R"("$HOME")"},
                           {"PBS_QUEUE", queue_word()},
                           {"PBS_O_QUEUE", queue_word()},
                           {"PBS_O_WORKDIR", submit_directory_},
                           {"PBS_NODENUM", "0"},
                           {"PBS_VNODENUM", "0"},
                           {"PBS_TASKNUM", "1"},
                           {"PBS_NP", std::to_string(processes())},
                           {"PBS_NUM_NODES", std::to_string(layout_.nodes)},
                           {"PBS_NUM_PPN", std::to_string(layout_.cpus)}};
        if (!script_.variables.contains("NCPUS")) all["NCPUS"] = std::to_string(layout_.cpus);
        // With this, an MPI that is built for PBS would look for that scheduler's daemons.
        if (!script_.starts_ranks()) all["PBS_ENVIRONMENT"] = "PBS_BATCH";
        if (const Duration time = job_.resources.time; time > Duration{})
            all["PBS_WALLTIME"] = std::to_string(std::chrono::ceil<std::chrono::seconds>(time).count());
        if (is_array()) {
            all["PBS_ARRAY_INDEX"] = all["PBS_ARRAYID"] = task_index_word;
            all["PBS_ARRAY_ID"] = fmt::format("{}'[]'", job_id_word);
        }
        return export_line(all) + pbs_node_file();
    }

    [[nodiscard]] std::string grid_engine_code() const {
        const std::vector<IndexRange> indices = indices_of(job_);
        const auto of_array = [&](const std::string& word) { return is_array() ? word : "undefined"; };
        const ShellVariables all{
            {"JOB_ID", qsub_id("JOB_ID", job_id_word)},
            {"JOB_NAME", shell_quote(job_.name)},
            {"JOB_SCRIPT", R"("$htcgrid_script")"},
            {"REQUEST", shell_quote(job_.name)},
            {"QUEUE", queue_word()},
            {"NSLOTS", std::to_string(layout_.ranks)},
            {"NHOSTS", std::to_string(layout_.nodes)},
            {"NQUEUES", std::to_string(layout_.nodes)},
            {"RESTARTED", "$((HTCGRID_ATTEMPT > 1))"},
            {"TMP", R"("$TMPDIR")"},
            {"SGE_CWD_PATH", R"("$PWD")"},
            {"SGE_O_WORKDIR", submit_directory_},
            {"SGE_TASK_ID", of_array(task_index_word)},
            {"SGE_TASK_FIRST", of_array(std::to_string(indices.front().first))},
            {"SGE_TASK_LAST", of_array(std::to_string((is_array() ? job_.array : indices).back().last))},
            {"SGE_TASK_STEPSIZE", of_array(std::to_string(is_array() ? job_.array.front().step : 1))}};
        const bool has_host_file = script_.variables.contains("PE") || script_.mentions("PE_HOSTFILE");
        return export_line(all) + (has_host_file ? grid_engine_host_file() : "");
    }

    [[nodiscard]] std::string slurm_code() const {
        ShellVariables all{{"SLURM_JOB_NAME", shell_quote(job_.name)},
                           {"SLURM_JOB_PARTITION", queue_word()},
                           {"SLURM_JOB_USER", R"("$USER")"},
                           {"SLURM_JOB_UID", "$UID"},
                           {"SLURM_JOB_GID", "$GROUPS"},
                           {"SLURM_SUBMIT_DIR", submit_directory_},
                           {"SLURM_GTIDS", "0"},
                           {"SLURM_LOCALID", "0"},
                           {"SLURM_NODEID", "0"},
                           {"SLURM_PROCID", "0"},
                           {"SLURM_PRIO_PROCESS", "0"},
                           {"SLURM_TASK_PID", "$$"},
                           {script_process_variable, "$$"}};
        if (!job_.environment.contains("OMP_NUM_THREADS") && !script_.mentions("OMP_NUM_THREADS"))
            all[default_threads_variable] = R"("${OMP_NUM_THREADS-}")";
        add_slurm_ranks(all);
        add_slurm_amounts(all);
        if (is_array()) add_slurm_array(all);
        return export_line(all) +
               "((HTCGRID_ATTEMPT == 1)) || export SLURM_RESTART_COUNT=$((HTCGRID_ATTEMPT - 1))\n" +
               slurm_nodes_code();
    }

    void add_slurm_ranks(ShellVariables& all) const {
        const LayoutRequest& request = script_.request;
        const auto on_each_node = [&](const std::string& count) {
            return counts_by_node("", 0, count, layout_.nodes);
        };
        const std::string cpus =
            job_.resources.mode == NodeMode::co ? node_cpus_word : std::to_string(layout_.cpus);
        all["SLURM_NNODES"] = all["SLURM_JOB_NUM_NODES"] = std::to_string(layout_.nodes);
        all["SLURM_CPUS_ON_NODE"] = cpus;
        all["SLURM_JOB_CPUS_PER_NODE"] = on_each_node(cpus);
        std::string& ranks = all["SLURM_TASKS_PER_NODE"];
        if (request.ranks_per_node) {
            ranks = on_each_node(std::to_string(*request.ranks_per_node));
        } else if (request.ranks) {
            ranks = ranks_by_node(1);
            if (cpus == std::to_string(std::int64_t{layout_.ranks_per_node} * request.cpus_per_rank))
                all["SLURM_JOB_CPUS_PER_NODE"] = ranks_by_node(request.cpus_per_rank);
        } else {
            ranks = on_each_node(fmt::format("$(({} / {}))", cpus, request.cpus_per_rank));
        }
        if (request.ranks || request.ranks_per_node)
            all["SLURM_NTASKS"] = all["SLURM_NPROCS"] = std::to_string(layout_.ranks);
    }

    void add_slurm_amounts(ShellVariables& all) const {
        const LayoutRequest& request = script_.request;
        if (request.memory_per_cpu > 0) {
            all["SLURM_MEM_PER_CPU"] = std::to_string(request.memory_per_cpu / mebibyte);
        } else if (request.memory_per_device > 0) {
            all["SLURM_MEM_PER_GPU"] = std::to_string(request.memory_per_device / mebibyte);
        } else if (layout_.memory > 0) {
            all["SLURM_MEM_PER_NODE"] = std::to_string(layout_.memory / mebibyte);
        }
        if (layout_.devices == 0) return;
        all["SLURM_GPUS_ON_NODE"] = std::to_string(layout_.devices);
        all["SLURM_JOB_GPUS"] = R"("${CUDA_VISIBLE_DEVICES:-${ROCR_VISIBLE_DEVICES:-$ZE_AFFINITY_MASK}}")";
    }

    void add_slurm_array(ShellVariables& all) const {
        const std::vector<IndexRange> indices = indices_of(job_);
        all["SLURM_ARRAY_JOB_ID"] = job_id_word;
        all["SLURM_ARRAY_TASK_ID"] = task_index_word;
        all["SLURM_ARRAY_TASK_MIN"] = std::to_string(indices.front().first);
        all["SLURM_ARRAY_TASK_MAX"] = std::to_string(indices.back().last);
        all["SLURM_ARRAY_TASK_STEP"] = std::to_string(indices.size() == 1 ? indices.front().step : 1);
        all["SLURM_ARRAY_TASK_COUNT"] = std::to_string(size_of(indices));
    }

    /// Sets the job's id and nodes, and decides which srun the script reaches.
    [[nodiscard]] std::string slurm_nodes_code() const {
        const std::string id = slurm_id_word(job_);
        std::string own_commands = fmt::format("unset {}\n", site_commands_variable);
        if (job_.environment.contains(slurm_commands_variable))
            own_commands += fmt::format("PATH=${}:$PATH\n", slurm_commands_variable);
        // With no configuration, the real commands cannot reach a Slurm around the partition.
        ShellVariables shared{{"SLURM_CONF", "/dev/null"},
                              {"SLURM_CLUSTER_NAME", "htcgrid"},
                              {"SLURM_JOB_ID", id},
                              {"SLURM_JOBID", id},
                              {"SLURM_JOB_NODELIST", host_word},
                              {"SLURM_NODELIST", host_word},
                              {"SLURM_NODE_ALIASES", "'(null)'"},
                              {"SLURM_TOPOLOGY_ADDR", host_word},
                              {"SLURM_TOPOLOGY_ADDR_PATTERN", "node"},
                              {"SLURMD_NODENAME", host_word}};
        // Open MPI would bind the ranks of all jobs on a node to the same first cores.
        for (const char* const name :
             {"OMPI_MCA_hwloc_base_binding_policy", "PRTE_MCA_hwloc_default_binding_policy"}) {
            if (script_.starts_ranks()) shared[name] = fmt::format("${{{}-none}}", name);
        }
        if (!job_.own_allocation) return export_line(shared) + own_commands;

        // Under another scheduler, MPI must not find the two variables by which it recognises Slurm.
        const ShellVariables elsewhere{
            {"SLURM_JOB_ID", id}, {"SLURM_JOB_NODELIST", R"sh("$(IFS=,; echo "${htcgrid_hosts[*]}")")sh"}};
        const ShellVariables at_slurm_site{
            {site_job_variable, "$SLURM_JOB_ID"}, {"SLURM_JOB_ID", id}, {"SLURM_JOBID", id}};
        // An srun that is named by its path is the site's, which needs the site's id.
        const bool names_real_srun = script_.text.find("/srun") != std::string::npos;
        return fmt::format(
            R"sh(if [ -z "${{SLURM_JOB_ID-}}" ]; then
{}{own}elif {}; then
{}{own}fi
)sh",
            export_line(layout_.nodes == 1 ? shared : elsewhere),
            names_real_srun ? "false" : fmt::format(R"([ -x "${{{}-}}/srun" ])", slurm_commands_variable),
            export_line(at_slurm_site), fmt::arg("own", own_commands));
    }

    const BatchScript& script_;
    const JobDescription& job_;
    const RankLayout& layout_;
    std::string submit_directory_;
};

}  // namespace

std::string variables_code(const BatchScript& script, const std::string& submit_directory) {
    return VariablesWriter{script, submit_directory}.code();
}

std::string slurm_id_word(const JobDescription& job) {
    return job.array.empty() ? job_id_word : slurm_id_of_task_in_shell();
}

Environment submitter_context(const BatchScript& script, const Environment& submitter_variables,
                              const std::string& host) {
    if (script.dialect == Dialect::none) return {};
    if (script.dialect == Dialect::slurm) return {{"SLURM_SUBMIT_HOST", host}};
    const std::string prefix = script.dialect == Dialect::pbs ? "PBS_O_" : "SGE_O_";
    Environment context{{prefix + "HOST", host}};
    for (const char* const name : {"HOME", "LANG", "LOGNAME", "MAIL", "PATH", "SHELL", "TZ"}) {
        if (const auto found = submitter_variables.find(name); found != submitter_variables.end())
            context[prefix + name] = found->second;
    }
    return context;
}

}  // namespace htcgrid::workflow
