#include "workflow/condor/tasks.hpp"

#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/resource_set.hpp"
#include "libhtcgrid/model/site.hpp"
#include "libhtcgrid/model/task_spec.hpp"
#include "workflow/condor/job_environment.hpp"

namespace htcgrid::workflow {

wire::ResourceRequest request_of(const Resources& needs) {
    wire::ResourceRequest request;
    request.set_cpus(needs.cpus);
    request.set_memory(needs.memory);
    Amounts amounts = amounts_of(needs);
    if (const Amount devices = amounts[gpu_resource]; devices >= whole_amount) {
        request.set_whole_devices(static_cast<int>(devices / whole_amount));
        amounts.set(gpu_resource, 0);
    }
    request.set_amounts(std::string{amounts});
    request.set_time_limit_ms(in_milliseconds(needs.time));
    return request;
}

Resources resources_of(const wire::ResourceRequest& request, Resources base) {
    base.cpus = request.cpus();
    base.memory = request.memory();
    Amounts amounts{request.amounts()};
    if (request.whole_devices() > 0) amounts.set(gpu_resource, request.whole_devices() * whole_amount);
    set_amounts(base, amounts);
    base.time = std::chrono::milliseconds{request.time_limit_ms()};
    return base;
}

void use_condor_conventions(JobDescription& job) {
    job.literal_braces = true;
    job.streams.mode = FileMode::replace;
    job.may_exceed_memory = true;
    job.private_variables = common_job_variables();
}

void set_program(TaskSpec& task, const wire::Program& program, const JobDescription& job) {
    task.command = {program.arguments().begin(), program.arguments().end()};
    for (const wire::Variable& variable : program.environment())
        task.environment[variable.name()] = variable.value();
    if (!program.inherits_environment()) task.clean_environment = true;
    if (program.directory() != job.directory) task.directory = program.directory();
    if (!program.stdin_path().empty()) task.stdin_path = program.stdin_path();
    if (!program.stdout_path().empty()) task.stdout_path = program.stdout_path();
    if (!program.stderr_path().empty()) task.stderr_path = program.stderr_path();
}

void set_container(TaskSpec& task, const wire::Proc& proc) {
    if (proc.container_image().empty()) return;
    task.container = Container{proc.container_image()};
    // HTCondor would copy the program to the job's directory.
    const std::string program = proc.program().arguments(0);
    if (!proc.transfers() && !proc.has_program_in_image() && program != "/bin/sh")
        task.container->mounts = {program + ":ro"};
}

void set_job_variables(TaskSpec& task, const wire::Proc& proc, const Environment& environment) {
    if (!proc.has_job_variables()) return;
    static const Environment none;
    task.private_directory = true;
    task.private_variables =
        own_job_variables(proc.program(), proc.program().inherits_environment() ? environment : none);
    task.private_files = ad_files_of(proc);
}

void set_request(TaskSpec& task, const wire::ResourceRequest& request, const JobDescription& job) {
    task.resources = difference(job.resources, resources_of(request, job.resources));
}

void keep_at_gateway(TaskSpec& task, const JobDescription& job) {
    set_request(task, request_of({}), job);
    task.site = local_site;
}

Wrapper wrapper_for(const wire::Node& node) {
    return {.program = std::string{node_program}, .input = node.SerializeAsString()};
}

}  // namespace htcgrid::workflow
