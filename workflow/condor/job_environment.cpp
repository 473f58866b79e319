#include "workflow/condor/job_environment.hpp"

#include <fnmatch.h>

#include <algorithm>

#include <fmt/format.h>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/formats/condor_syntax.hpp"
#include "libhtcgrid/model/validate.hpp"
#include "workflow/condor/placeholders.hpp"

namespace htcgrid::workflow {
namespace {

constexpr std::string_view granted_cpus = "%(cpus)";
constexpr std::string_view private_scratch = "%(private)/tmp";

/// The only wildcard is *, and letter case does not count.
bool matches_any(const std::vector<std::string>& patterns, const std::string& name) {
    return std::ranges::any_of(patterns, [&](const std::string& pattern) {
        return pattern.find_first_of("?[\\") == std::string::npos &&
               ::fnmatch(pattern.c_str(), name.c_str(), FNM_CASEFOLD) == 0;
    });
}

/// `prefix` is "Request" for a job's ad, and empty for a machine's.
std::string resource_attributes(const wire::ResourceRequest& request, std::string_view prefix) {
    std::string text = fmt::format("{}Cpus = {}\n", prefix, request.cpus());
    if (request.memory() > 0)
        text += fmt::format("{}Memory = {}\n", prefix, (request.memory() + mebibyte - 1) / mebibyte);
    if (request.whole_devices() > 0) text += fmt::format("{}GPUs = {}\n", prefix, request.whole_devices());
    return text;
}

}  // namespace

Environment select_variables(std::string_view patterns, const Environment& environment) {
    std::vector<std::string> included;
    std::vector<std::string> excluded;
    for (const std::string& pattern : condor::split_at_any(patterns, ",; \t")) {
        if (pattern.starts_with('!')) {
            excluded.push_back(pattern.substr(1));
        } else {
            included.push_back(pattern);
        }
    }
    Environment selected;
    for (const auto& [name, value] : environment) {
        if ((included.empty() || matches_any(included, name)) && !matches_any(excluded, name) &&
            !is_set_by_htcgrid(name, true))
            selected[name] = value;
    }
    return selected;
}

Environment parse_environment(const std::string& text) {
    if (text.starts_with('"')) return condor::variables_in(condor::split_quoted(text));
    std::vector<std::string> entries = condor::split_at_any(text, ";\n");
    for (std::string& entry : entries) entry.erase(0, entry.find_first_not_of(condor::blanks));
    std::erase(entries, "");
    return condor::variables_in(entries);
}

Environment thread_variables(const std::string& cpus) {
    Environment variables;
    for (const char* const name :
         {"CUBACORES", "GOMAXPROCS", "JULIA_NUM_THREADS", "MKL_NUM_THREADS", "NUMEXPR_NUM_THREADS",
          "OMP_NUM_THREADS", "OMP_THREAD_LIMIT", "OPENBLAS_NUM_THREADS", "PYTHON_CPU_COUNT",
          "ROOT_MAX_THREADS", "TF_LOOP_PARALLEL_ITERATIONS", "TF_NUM_THREADS"})
        variables[name] = cpus;
    return variables;
}

const Environment& common_job_variables() {
    static const Environment common = [] {
        Environment variables = thread_variables(std::string{granted_cpus});
        for (const char* const name :
             {"_CONDOR_SCRATCH_DIR", "TMPDIR", "TMP", "TEMP", "APPTAINER_CACHEDIR", "SINGULARITY_CACHEDIR"})
            variables[name] = private_scratch;
        variables["_CONDOR_JOB_IWD"] = "%(directory)";
        variables["_CONDOR_JOB_AD"] = "%(private)/job.ad";
        variables["_CONDOR_MACHINE_AD"] = "%(private)/machine.ad";
        variables["BATCH_SYSTEM"] = "HTCondor";
        return variables;
    }();
    return common;
}

Environment own_job_variables(const wire::Program& program, const Environment& inherited) {
    const Environment& common = common_job_variables();
    Environment own;
    // A job may choose its numbers of threads, but not its scratch directory.
    for (const auto& [name, value] : common) {
        const auto found = inherited.find(name);
        if (value == granted_cpus && found != inherited.end()) own[name] = found->second;
    }
    for (const wire::Variable& variable : program.environment()) {
        const auto found = common.find(variable.name());
        const bool is_own = found == common.end() ? variable.value().find(scratch_mark) != std::string::npos
                                                  : found->second == granted_cpus;
        if (is_own) own[variable.name()] = replace_all(variable.value(), scratch_mark, private_scratch);
    }
    return own;
}

std::map<std::string, std::string> ad_files_of(const wire::Proc& proc) {
    return {{"job.ad", fmt::format("ClusterId = {}\nProcId = {}\n{}",
                                   replace_all(proc.cluster(), cluster_mark, "%(job)"), proc.process(),
                                   resource_attributes(proc.resources(), "Request"))},
            {"machine.ad", "Machine = \"%(host)\"\n" + resource_attributes(proc.resources(), "")}};
}

}  // namespace htcgrid::workflow
