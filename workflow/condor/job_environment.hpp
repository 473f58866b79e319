// Works out the variables of a submit file's job. It does no I/O.
#pragma once

#include <map>
#include <string>

#include "libhtcgrid/base/host.hpp"
#include "schemas/workflow.pb.h"

namespace htcgrid::workflow {

/// Returns the variables that the patterns of `getenv` select.
[[nodiscard]] Environment select_variables(std::string_view patterns, const Environment& environment);

/// Parses the value of `environment`, in either syntax.
[[nodiscard]] Environment parse_environment(const std::string& text);

/// Returns the variables that tell numerical libraries how many threads to start.
[[nodiscard]] Environment thread_variables(const std::string& cpus);

/// Returns the variables that HTCondor gives every job, in the form of a task's `private_variables`.
[[nodiscard]] const Environment& common_job_variables();

/// Returns where the program's variables differ from those, in the same form. `inherited` is what it has
/// besides its own.
[[nodiscard]] Environment own_job_variables(const wire::Program& program, const Environment& inherited);

/// Returns the files that $_CONDOR_JOB_AD and $_CONDOR_MACHINE_AD name, in the form of `private_files`.
[[nodiscard]] std::map<std::string, std::string> ad_files_of(const wire::Proc& proc);

}  // namespace htcgrid::workflow
