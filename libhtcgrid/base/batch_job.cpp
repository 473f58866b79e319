#include "libhtcgrid/base/batch_job.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "libhtcgrid/base/files.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid {
namespace {

int count_hosts_in(const fs::path& node_file) {
    const std::string text = try_read_file(node_file).value_or("");
    const std::vector<std::string_view> lines = split(trim(text), '\n');
    return static_cast<int>(std::set<std::string_view>{lines.begin(), lines.end()}.size());
}

}  // namespace

std::string BatchJobId::text() const {
    return std::string{trim(fmt::format("{} {} {}", scheduler, number, cluster))};
}

BatchJobId BatchJobId::from_text(std::string_view text) {
    std::vector<std::string_view> words = split(text, ' ');
    words.resize(2);
    const std::size_t rest = std::min(words[0].size() + words[1].size() + 2, text.size());
    return {std::string{words[0]}, std::string{words[1]}, std::string{text.substr(rest)}};
}

std::optional<EnclosingBatchJob> enclosing_batch_job(const Environment& variables) {
    const auto value = [&](const char* name) {
        const auto found = variables.find(name);
        return found == variables.end() ? "" : found->second;
    };
    const auto has = [&](const char* name) { return !value(name).empty(); };
    const auto count = [&](const char* name) {
        return std::max(to_integer<int>(value(name)).value_or(1), 1);
    };
    if (has("HTCGRID_JOB_ID")) return std::nullopt;
    if (has("SLURM_JOB_ID") && has("SLURM_JOB_NUM_NODES")) {
        // A command that srun has started has only its own node. The numbers of special steps do not fit an
        // int.
        const bool is_in_step = to_integer<int>(value("SLURM_STEP_ID")) >= 0 && !has("SLURM_PTY_PORT");
        return EnclosingBatchJob{BatchJobId{"slurm", value("SLURM_JOB_ID"), value("SLURM_CLUSTER_NAME")},
                                 is_in_step ? 1 : count("SLURM_JOB_NUM_NODES"), "", has("SLURMD_NODENAME")};
    }
    if (has("PBS_JOBID") && has("PBS_NODEFILE"))
        return EnclosingBatchJob{BatchJobId{has("PBS_NUM_PPN") ? "torque" : "openpbs", value("PBS_JOBID")},
                                 count_hosts_in(value("PBS_NODEFILE"))};
    if (has("COBALT_JOBID") && has("COBALT_NODEFILE"))
        return EnclosingBatchJob{BatchJobId{"cobalt", value("COBALT_JOBID")},
                                 count_hosts_in(value("COBALT_NODEFILE"))};
    if (has("JOB_ID") && has("SGE_JOB_SPOOL_DIR"))
        return EnclosingBatchJob{
            BatchJobId{"gridengine", value("JOB_ID"), value("SGE_ROOT") + "/" + value("SGE_CELL")},
            count("NHOSTS"), value("SGE_TASK_ID")};
    return std::nullopt;
}

}  // namespace htcgrid
