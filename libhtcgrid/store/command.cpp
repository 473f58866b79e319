#include "libhtcgrid/store/command.hpp"

#include "libhtcgrid/model/task_arguments.hpp"
#include "libhtcgrid/model/units.hpp"
#include "libhtcgrid/store/sealing.hpp"
#include "libhtcgrid/system/soft_limits.hpp"
#include "schemas/status.sql.hpp"

namespace htcgrid::store {
namespace {

wire::Command::Kind kind_of(const JobDescription& job) {
    if (!job.commands.empty()) return wire::Command::COMMANDS;
    if (!job.lines.empty()) return wire::Command::LINES;
    return job.array.empty() ? wire::Command::SINGLE : wire::Command::ARRAY;
}

}  // namespace

wire::Command read_command(db::Connection& connection, JobId job) {
    wire::Command command;
    for (db::Row row : connection.run(sql::read_command, job))
        command.ParseFromString(opened_command(row.next<std::string>()));
    return command;
}

void add_input(google::protobuf::RepeatedPtrField<wire::InputFile>& inputs, const InputFile& input) {
    wire::InputFile& added = *inputs.Add();
    added.set_name(input.name);
    added.set_digest(input.digest);
    added.set_executable(input.executable);
}

wire::Command shared_command(const JobDescription& job, const Demand& demand) {
    const Resources& needs = demand.resources;
    wire::Command command;
    command.set_kind(kind_of(job));
    for (const std::string& argument : task_arguments(job)) command.add_arguments(argument);
    for (const auto& [name, value] : job.environment) {
        wire::Variable& variable = *command.add_environment();
        variable.set_name(name);
        variable.set_value(value);
    }
    command.set_directory(job.directory);
    command.set_stdin_path(job.stdin_path);
    command.set_stdin_digest(job.stdin_digest);
    command.set_stdout_path(job.stdout_path);
    command.set_stderr_path(job.stderr_path);
    for (const InputFile& input : job.inputs) {
        if (!input.task) add_input(*command.mutable_inputs(), input);
    }
    for (const std::string& output : job.outputs) command.add_outputs(output);
    command.set_sandboxed(!job.inputs.empty() || !job.outputs.empty() || job.new_files_are_outputs);
    command.set_collects_new_files(job.new_files_are_outputs);
    command.set_umask(job.umask);
    for (const SoftLimit& limit : job.soft_limits) {
        wire::SoftLimit& added = *command.add_soft_limits();
        added.set_resource(rlimit_number(limit.resource));
        added.set_value(limit.value.value_or(-1));
    }
    command.set_pin(job.pin);
    command.set_cpus(needs.cpus);
    command.set_whole_node(needs.mode == NodeMode::co);
    command.set_memory(needs.memory);
    command.set_gpus(needs.gpus);
    command.set_time_limit_ms(in_milliseconds(needs.time));
    if (demand.placement == Placement::own) command.set_nodes(needs.nodes);
    if (job.warning) {
        command.set_warning_signal(job.warning->signal);
        command.set_warning_ms(in_milliseconds(job.warning->before));
    }
    if (job.gram) {
        command.set_gram_conventions(true);
        command.set_cpu_limit_ms(in_milliseconds(job.gram->cpu_time));
        command.set_may_exceed_memory(job.gram->may_exceed_memory);
        command.set_captures_too(job.gram->capture);
        command.set_keeps_stdout(job.gram->keep_stdout);
        command.set_keeps_stderr(job.gram->keep_stderr);
    }
    return command;
}

}  // namespace htcgrid::store
