// Works out the variables of a submit file's job. It does no I/O.
#pragma once

#include <string>

#include "libhtcgrid/base/host.hpp"
#include "schemas/workflow.pb.h"

namespace htcgrid::workflow {

/// Returns the variables that the patterns of `getenv` select.
[[nodiscard]] Environment select_variables(std::string_view patterns, const Environment& environment);

/// Parses the value of `environment`, in either syntax.
[[nodiscard]] Environment parse_environment(const std::string& text);

/// Returns the variables that tell numerical libraries how many threads to start.
[[nodiscard]] Environment thread_variables(int cpus);

/// The paths that are made for one run of a job.
struct RunPaths {
    std::string scratch;
    std::string job_ad;
    std::string machine_ad;
};

/// Adds the variables that HTCondor gives a job as it starts. `inherited` is what the program has besides its
/// own variables, with entries of the form NAME=value.
void add_job_variables(wire::Program& program, const std::vector<std::string>& inherited, int cpus,
                       const RunPaths& paths);

/// These return the text of the files that $_CONDOR_JOB_AD and $_CONDOR_MACHINE_AD name.
[[nodiscard]] std::string job_ad_of(const wire::Proc& proc);
[[nodiscard]] std::string machine_ad_of(const wire::Proc& proc, const std::string& host);

}  // namespace htcgrid::workflow
