#include <algorithm>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/indices.hpp"
#include "workflow/batch/script.hpp"

namespace htcgrid::workflow {
namespace {

/// Pairs of a name and a value, where each value is a single shell word.
using ShellWords = std::vector<std::pair<std::string, std::string>>;

constexpr const char* job_id = R"("$HTCGRID_JOB_ID")";
constexpr const char* task_index = R"("$HTCGRID_TASK_INDEX")";
constexpr const char* user = R"("$USER")";
constexpr const char* host = R"("$htcgrid_host")";

/// Quotes the pattern for the shell, and replaces each placeholder by the value of its first match.
std::string fill_pattern(std::string_view pattern, const ShellWords& placeholders) {
    std::string word;
    std::string text;
    while (!pattern.empty()) {
        const auto placeholder = std::ranges::find_if(
            placeholders, [&](const auto& one) { return pattern.starts_with(one.first); });
        if (placeholder == placeholders.end()) text += pattern.front();
        if (placeholder != placeholders.end())
            word += (text.empty() ? "" : shell_quote(std::exchange(text, {}))) + placeholder->second;
        pattern.remove_prefix(placeholder == placeholders.end() ? 1 : placeholder->first.size());
    }
    return word + (text.empty() ? "" : shell_quote(text));
}

/// Makes a node file, unless the scheduler has. `filter` gets a host's name on a line for each core. The file
/// is unlinked and kept open, so that it goes with the task however that ends.
std::string node_file(const char* variable, int descriptor, std::string_view filter) {
    return fmt::format(R"sh(if [ -z "${{{variable}-}}" ]; then
htcgrid_file=$(mktemp 2>/dev/null || mktemp -p /tmp) || exit
exec {descriptor}<"$htcgrid_file" && rm -- "$htcgrid_file" || exit
export {variable}=/proc/$$/fd/{descriptor}
if [ -n "${{HTCGRID_MACHINE_FILE-}}" ]; then cat -- "$HTCGRID_MACHINE_FILE"
else yes "$htcgrid_host" | head -n "$HTCGRID_CPUS"; fi | {filter} >"${variable}" || exit
fi
)sh",
                       fmt::arg("variable", variable), fmt::arg("descriptor", descriptor),
                       fmt::arg("filter", filter));
}

class Prologue {
public:
    Prologue(const BatchScript& script, const JobDescription& job, const std::string& submit_directory)
        : script_{script},
          job_{job},
          is_array_{!job.array.empty()},
          indices_{indices_of(job)},
          name_{shell_quote(job.name)},
          submit_directory_{submit_directory.starts_with('/') ? shell_quote(submit_directory) : R"("$PWD")"} {
    }

    [[nodiscard]] std::string text() const {
        std::string text =
            "htcgrid_script=$(readlink /proc/$$/fd/0)\nread -r htcgrid_host </proc/sys/kernel/hostname\n";
        for (const auto& [name, value] : variables()) text += fmt::format("export {}={}\n", name, value);
        if (script_.reads_pbs_nodes) text += node_file("PBS_NODEFILE", 7, "cat");
        if (script_.reads_grid_engine_hosts)
            text +=
                node_file("PE_HOSTFILE", 8, R"(uniq -c | awk '{ print $2, $1, "htcgrid", "UNDEFINED" }')");
        if (!script_.umask.empty()) text += fmt::format("umask {}\n", script_.umask);
        const auto path_of = [&](const std::string& pattern) {
            return fill_pattern(pattern, placeholders());
        };
        text += fmt::format("exec <{} || exit\n",
                            script_.stdin_pattern.empty() ? "/dev/null" : path_of(script_.stdin_pattern));
        const bool has_out = !script_.stdout_pattern.empty() && job_.stdout_path.empty();
        const bool is_joined =
            script_.joins_streams || (script_.stderr_pattern == script_.stdout_pattern && has_out) ||
            (script_.dialect == Dialect::slurm && script_.stderr_pattern.empty() && has_out);
        if (has_out) text += redirect(1, script_.stdout_pattern);
        if (job_.stderr_path.empty() && is_joined) text += "exec 2>&1\n";
        if (job_.stderr_path.empty() && !is_joined && !script_.stderr_pattern.empty())
            text += redirect(2, script_.stderr_pattern);
        text += "exec";
        for (const std::string& word : script_.interpreter) text += " " + shell_quote(word);
        return text + R"( "$htcgrid_script" "$@")";
    }

private:
    /// Slurm gives each task of an array a job id of its own.
    [[nodiscard]] std::string own_id() const {
        return is_array_ ? fmt::format("{}_{}", job_id, task_index) : job_id;
    }

    [[nodiscard]] ShellWords placeholders() const {
        if (script_.dialect == Dialect::pbs)
            return {{"^array_index^", task_index},
                    {"$PBS_JOBID", job_id},
                    {"${PBS_JOBID}", job_id},
                    {"$PBS_JOBNAME", name_},
                    {"${PBS_JOBNAME}", name_}};
        if (script_.dialect == Dialect::grid_engine) {
            return {{"$JOB_ID", job_id},
                    {"$JOB_NAME", name_},
                    {"$TASK_ID", is_array_ ? task_index : "undefined"},
                    {"$HOME", R"("$HOME")"},
                    {"~/", R"("$HOME"/)"},
                    {"$USER", user},
                    {"$HOSTNAME", host}};
        }
        ShellWords placeholders{{"%%", "%"},      {"%A", job_id}, {"%a", task_index}, {"%j", own_id()},
                                {"%J", own_id()}, {"%x", name_},  {"%u", user},       {"%N", host},
                                {"%n", "0"},      {"%t", "0"},    {"%s", "batch"}};
        for (int width = 1; width < 10; ++width) {
            const auto padded = [&](const char* number) {
                return fmt::format(R"sh("$(printf %0{}d {})")sh", width, number);
            };
            for (const char* const zero : {"", "0"}) {
                placeholders.emplace_back(fmt::format("%{}{}a", zero, width), padded(task_index));
                placeholders.emplace_back(fmt::format("%{}{}A", zero, width), padded(job_id));
                placeholders.emplace_back(fmt::format("%{}{}j", zero, width),
                                          is_array_ ? own_id() : padded(job_id));
            }
        }
        return placeholders;
    }

    [[nodiscard]] std::string redirect(int stream, const std::string& pattern) const {
        std::string path = fill_pattern(pattern, placeholders());
        const bool names_the_task = path.find(task_index) != std::string::npos;
        const char* const file = "htcgrid_file";  // Its name must be none of the user's.
        std::string text = fmt::format("{}={}\n", file, path);
        if (script_.dialect != Dialect::slurm) {
            const std::string usual = fmt::format("{}.{}{}{}", name_, stream == 1 ? 'o' : 'e', job_id,
                                                  is_array_ ? fmt::format(".{}", task_index) : "");
            text += fmt::format(R"(case ${0} in */) mkdir -p -- "${0}"; esac; [ -d "${0}" ] && {0}=${0}/{1})"
                                "\n",
                                file, usual);
        }
        // Tasks that share a file must not empty it for one another.
        const bool appends =
            script_.appends || script_.dialect == Dialect::grid_engine || (is_array_ && !names_the_task);
        text += fmt::format(R"(case ${0} in ?*/*) [ -d "${{{0}%/*}}" ] || mkdir -p -- "${{{0}%/*}}"; esac)"
                            "\n",
                            file);
        return text + fmt::format("exec {}{}\"${}\" || exit\n", stream, appends ? ">>" : ">", file);
    }

    [[nodiscard]] ShellWords variables() const {
        const std::string first = std::to_string(indices_.front().first);
        const std::string last = std::to_string(indices_.back().last);
        const std::string step = std::to_string(indices_.front().step);
        const std::string cpus = std::to_string(std::int64_t{job_.resources.cpus} * job_.resources.nodes);
        const auto of_array = [&](const std::string& value) { return is_array_ ? value : "undefined"; };
        ShellWords all;
        if (script_.dialect == Dialect::grid_engine) {
            all = {{"SGE_O_WORKDIR", submit_directory_},
                   {"JOB_NAME", name_},
                   {"NSLOTS", cpus},
                   {"SGE_TASK_ID", of_array(task_index)},
                   {"SGE_TASK_FIRST", of_array(first)},
                   {"SGE_TASK_LAST", of_array(last)},
                   {"SGE_TASK_STEPSIZE", of_array(step)}};
            add_id(all, "JOB_ID", job_id);
        } else if (script_.dialect == Dialect::pbs) {
            all = {{"PBS_O_WORKDIR", submit_directory_},
                   {"PBS_JOBNAME", name_},
                   {"NCPUS", R"("$HTCGRID_CPUS")"},
                   {"PBS_NP", cpus},
                   {"PBS_NUM_PPN", std::to_string(job_.resources.cpus)}};
            if (is_array_)
                all.insert(
                    all.end(),
                    {{"PBS_ARRAY_INDEX", task_index}, {"PBS_ARRAYID", task_index}, {"PBS_ARRAY_ID", job_id}});
            add_id(all, "PBS_JOBID", is_array_ ? fmt::format("{}'['{}']'", job_id, task_index) : job_id);
        } else if (script_.dialect == Dialect::slurm) {
            all = slurm_variables();
            if (is_array_) {
                all.insert(all.end(), {{"SLURM_ARRAY_JOB_ID", job_id},
                                       {"SLURM_ARRAY_TASK_ID", task_index},
                                       {"SLURM_ARRAY_TASK_MIN", first},
                                       {"SLURM_ARRAY_TASK_MAX", last},
                                       {"SLURM_ARRAY_TASK_STEP", step},
                                       {"SLURM_ARRAY_TASK_COUNT", std::to_string(size_of(indices_))}});
            }
        }
        all.emplace_back("TMPDIR", R"("${TMPDIR:-/tmp}")");
        return all;
    }

    [[nodiscard]] ShellWords slurm_variables() const {
        // Options may have overridden the directives.
        const int cpus_per_rank = script_.ranks == 1 ? job_.resources.cpus : script_.cpus_per_rank;
        ShellWords all{{"SLURM_SUBMIT_DIR", submit_directory_},
                       {"SLURM_JOB_NAME", name_},
                       {"SLURM_NTASKS", std::to_string(script_.ranks)},
                       {"SLURM_CPUS_PER_TASK", std::to_string(cpus_per_rank)},
                       {"SLURM_CPUS_ON_NODE", R"("$HTCGRID_CPUS")"}};
        if (job_.resources.memory > 0)
            all.emplace_back("SLURM_MEM_PER_NODE", std::to_string(job_.resources.memory / mebibyte));
        if (!job_.own_allocation)
            all.insert(all.end(),
                       {{"SLURM_NNODES", "1"}, {"SLURM_JOB_NUM_NODES", "1"}, {"SLURM_JOB_NODELIST", host}});
        // srun would take our id for that of one of Slurm's jobs.
        if (script_.uses_srun) return all;
        for (const char* const name : {"SLURM_JOB_ID", "SLURM_JOBID"}) add_id(all, name, own_id());
        return all;
    }

    /// In the job's own allocation the scheduler's id is kept, because MPI looks for it.
    void add_id(ShellWords& all, const char* name, const std::string& value) const {
        all.emplace_back(name, job_.own_allocation ? fmt::format("${{{}:-{}}}", name, value) : value);
    }

    const BatchScript& script_;
    const JobDescription& job_;
    bool is_array_;
    std::vector<IndexRange> indices_;
    std::string name_;
    std::string submit_directory_;
};

}  // namespace

std::vector<std::string> batch_command(const BatchScript& script, const JobDescription& job,
                                       const std::string& submit_directory) {
    // In an array, {} would become the index. Here it can stand only within single quotes.
    // The shell is bash, since dash would drop exported functions, such as `module`.
    return {"/bin/bash", "--norc", "-c",
            replace_all(Prologue{script, job, submit_directory}.text(), "{}", "{''}"), job.name};
}

}  // namespace htcgrid::workflow
