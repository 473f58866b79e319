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

Environment thread_variables(int cpus) {
    Environment variables;
    for (const char* const name :
         {"CUBACORES", "GOMAXPROCS", "JULIA_NUM_THREADS", "MKL_NUM_THREADS", "NUMEXPR_NUM_THREADS",
          "OMP_NUM_THREADS", "OMP_THREAD_LIMIT", "OPENBLAS_NUM_THREADS", "PYTHON_CPU_COUNT",
          "ROOT_MAX_THREADS", "TF_LOOP_PARALLEL_ITERATIONS", "TF_NUM_THREADS"})
        variables[name] = std::to_string(cpus);
    return variables;
}

void add_job_variables(wire::Program& program, const std::vector<std::string>& inherited, int cpus,
                       const RunPaths& paths) {
    Environment variables = thread_variables(cpus);
    for (const std::string& entry : inherited) variables.erase(entry.substr(0, entry.find('=')));
    for (const wire::Variable& own : program.environment())
        variables[own.name()] = replace_all(own.value(), scratch_mark, paths.scratch);
    for (const char* const name :
         {"_CONDOR_SCRATCH_DIR", "TMPDIR", "TMP", "TEMP", "APPTAINER_CACHEDIR", "SINGULARITY_CACHEDIR"})
        variables[name] = paths.scratch;
    variables["_CONDOR_JOB_IWD"] = program.directory();
    variables["_CONDOR_JOB_AD"] = paths.job_ad;
    variables["_CONDOR_MACHINE_AD"] = paths.machine_ad;
    variables["BATCH_SYSTEM"] = "HTCondor";
    program.clear_environment();
    for (const auto& [name, value] : variables) {
        wire::Variable& variable = *program.add_environment();
        variable.set_name(name);
        variable.set_value(value);
    }
}

std::string job_ad_of(const wire::Proc& proc) {
    return fmt::format("ClusterId = {}\nProcId = {}\n{}", proc.cluster(), proc.process(),
                       resource_attributes(proc.resources(), "Request"));
}

std::string machine_ad_of(const wire::Proc& proc, const std::string& host) {
    return fmt::format("Machine = \"{}\"\n{}", host, resource_attributes(proc.resources(), ""));
}

}  // namespace htcgrid::workflow
