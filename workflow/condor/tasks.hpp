// Describes HTCondor's jobs as htcgrid's tasks. It does no I/O.
#pragma once

#include <htcgrid/job.hpp>

#include "libhtcgrid/base/host.hpp"
#include "schemas/workflow.pb.h"

namespace htcgrid::workflow {

/// The wrapper of the tasks that are more than one program.
inline constexpr std::string_view node_program = "htcgrid-node";

[[nodiscard]] wire::ResourceRequest request_of(const Resources& needs);
/// What the request does not cover is taken from `base`.
[[nodiscard]] Resources resources_of(const wire::ResourceRequest& request, Resources base);

/// As in HTCondor, braces are text, stream files are replaced, and the requested memory is no limit.
void use_condor_conventions(JobDescription& job);

/// Makes the program the task's own. What it has in common with the job is left to the job.
void set_program(TaskSpec& task, const wire::Program& program, const JobDescription& job);
/// Gives the task HTCondor's variables, if the proc's universe has them. `environment` is the submitter's.
void set_job_variables(TaskSpec& task, const wire::Proc& proc, const Environment& environment);
void set_container(TaskSpec& task, const wire::Proc& proc);
void set_request(TaskSpec& task, const wire::ResourceRequest& request, const JobDescription& job);
/// The task only sends a job to a remote site, and so runs on the gateway's machine, and needs little.
void keep_at_gateway(TaskSpec& task, const JobDescription& job);

[[nodiscard]] Wrapper wrapper_for(const wire::Node& node);

}  // namespace htcgrid::workflow
