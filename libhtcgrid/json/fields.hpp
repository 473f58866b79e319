// The fields of the JSON API's objects, other than those that describe work. Fields are only ever added.
#pragma once

#include <htcgrid/client.hpp>

#include "libhtcgrid/json/listing.hpp"
#include "libhtcgrid/json/logins.hpp"
#include "libhtcgrid/json/messages.hpp"
#include "libhtcgrid/model/diagnosis.hpp"
#include "libhtcgrid/model/overview.hpp"
#include "libhtcgrid/model/results.hpp"
#include "libhtcgrid/model/task_fields.hpp"

namespace htcgrid {

BOOST_DESCRIBE_STRUCT(TaskCounts, (), (held, waiting, ready, running, done, failed, cancelled))
BOOST_DESCRIBE_STRUCT(TaskUpdate, (), (changes, tasks, reason, cancelled, max_running))
BOOST_DESCRIBE_STRUCT(Work, (),
                      (command, shell, directory, stdin_path, stdout_path, stderr_path, inputs, outputs,
                       container, resources, command_label))
BOOST_DESCRIBE_STRUCT(ParameterValue, (), (name, value))
BOOST_DESCRIBE_STRUCT(DiskUse, (), (database, files, free))
BOOST_DESCRIBE_STRUCT(JobProgress, (), (unit, done, total, failed, pace))
BOOST_DESCRIBE_STRUCT(JobStatus, (),
                      (id, state, counts, name, owner, project, priority, resources, submitted, started,
                       ended, stopping, version, key, workflow, submitted_by, open, work, notice,
                       mean_run_time, progress, part_of, has_changed_tasks, has_output_files))
BOOST_DESCRIBE_STRUCT(Attempt, (),
                      (number, host, started, ended, reason, exit_code, signal, cpu_time, peak_memory, detail,
                       site, work, submits_child_job, version, stderr_path, detail_code, detail_path))
BOOST_DESCRIBE_STRUCT(Overflow, (), (stream, host, path, size, dropped))
BOOST_DESCRIBE_STRUCT(TaskStatus, (),
                      (index, state, exit_code, signal, reason, attempts, line, history, overflow, version,
                       parameters, work, child_job))
BOOST_DESCRIBE_STRUCT(TaskPage, (), (tasks, next))
BOOST_DESCRIBE_STRUCT(TaskOutput, (), (index, attempt, out, err, overflow))
BOOST_DESCRIBE_STRUCT(OutputPage, (), (tasks, next, blocked))
BOOST_DESCRIBE_STRUCT(Pool, (), (name, amount, used))
BOOST_DESCRIBE_STRUCT(QueueInfo, (), (owner, project, mode, jobs, counts))
BOOST_DESCRIBE_STRUCT(SlotCounts, (), (total, busy, free))
BOOST_DESCRIBE_STRUCT(ProcessInfo, (), (role, pid))
BOOST_DESCRIBE_STRUCT(OrganisationLoad, (), (name, running, waiting, blocked))
BOOST_DESCRIBE_STRUCT(QueueLoad, (),
                      (name, slots, utilisation, running_partitions, queued_partitions, running, waiting,
                       blocked, estimated_wait, time_limit, node, serving, organisations))
BOOST_DESCRIBE_STRUCT(Overview, (),
                      (version, slots, utilisation, queues, sites, partitions, problem, warnings, processes,
                       load, disk))
BOOST_DESCRIBE_STRUCT(InstalledProgram, (), (name, version, path, setup))
BOOST_DESCRIBE_STRUCT(SiteDefinition, (),
                      (name, scheduler, queue, project, is_shared, nodes, cores, memory, gpus, time,
                       max_partitions, max_per_user, max_nodes, core_hours, idle, fill, environment,
                       arguments, setup, starter, parallel_environment, directory, address, poll, patience,
                       ssh, ssh_arguments, front, architecture, bandwidth, mpiexec, programs, resources, qos,
                       constraint, reservation, takes_whole_nodes, omitted))
BOOST_DESCRIBE_STRUCT(QueueRules, (), (least_nodes, least_time, divides_nodes, has_threads, needs_project))
BOOST_DESCRIBE_STRUCT(SiteInfo, (),
                      (name, scheduler, node, time_limit, is_reserved, max_nodes, is_checked, is_guessed,
                       problem, core_hours_spent, definition, architecture, predicted_wait, rules))
BOOST_DESCRIBE_STRUCT(Quarantine, (), (host, time_left))
BOOST_DESCRIBE_STRUCT(Usage, (), (user, project, tasks, used_core_hours, idle_core_hours))
BOOST_DESCRIBE_STRUCT(ResultPage, (), (columns, rows, csv_header, csv_rows, next))

namespace api {
BOOST_DESCRIBE_STRUCT(PoolList, (), (resources))
BOOST_DESCRIBE_STRUCT(PoolRequest, (), (amount))
BOOST_DESCRIBE_STRUCT(Submitted, (), (id, created, reused))
BOOST_DESCRIBE_STRUCT(OverviewWithJobs, (), (info, jobs))
BOOST_DESCRIBE_STRUCT(JobList, (), (jobs))
BOOST_DESCRIBE_STRUCT(ParentList, (), (parents))
BOOST_DESCRIBE_STRUCT(ListingRequest, (), (jobs, names, states, ended_within, from))
BOOST_DESCRIBE_STRUCT(ListedTasks, (), (indices, state, reason, attempt))
BOOST_DESCRIBE_STRUCT(ListedJob, (), (status, has_one_task, site, directory, max_running, labels, tasks))
BOOST_DESCRIBE_STRUCT(Listing, (), (jobs, next))
BOOST_DESCRIBE_STRUCT(WaitRequest, (), (jobs, until, version, timeout))
BOOST_DESCRIBE_STRUCT(Affected, (), (tasks, overflow, started))
BOOST_DESCRIBE_STRUCT(JobReport, (), (note))
BOOST_DESCRIBE_STRUCT(Explanation, (), (why))
BOOST_DESCRIBE_STRUCT(Event, (), (seq, at, tasks, state, reason, attempt))
BOOST_DESCRIBE_STRUCT(EventList, (), (events))
BOOST_DESCRIBE_STRUCT(OutputFile, (), (index, attempt, output_number, name, size, executable, succeeded))
BOOST_DESCRIBE_STRUCT(FileList, (), (directory, files))
BOOST_DESCRIBE_STRUCT(FileState, (), (stored))
BOOST_DESCRIBE_STRUCT(Exports, (), (database, https, ca_directory, proxy, gram5, arc))
BOOST_DESCRIBE_STRUCT(DelegationStep, (), (pem))
BOOST_DESCRIBE_STRUCT(CommandExports, (), (path))
BOOST_DESCRIBE_STRUCT(StreamEvent, (), (job, owner, event, exit_code, stage))
BOOST_DESCRIBE_STRUCT(AccountInfo, (), (name, home, scratch, location, digest_key))
BOOST_DESCRIBE_STRUCT(TokenRequest, (), (name, lifetime))
BOOST_DESCRIBE_STRUCT(TokenInfo, (), (id, name, created, expires, token))
BOOST_DESCRIBE_STRUCT(TokenList, (), (tokens))
BOOST_DESCRIBE_STRUCT(Failure, (), (kind, error, subject, cause, remedy))
BOOST_DESCRIBE_STRUCT(SiteMatch, (), (fits, why_not, program, site))
BOOST_DESCRIBE_STRUCT(Discovery, (), (sites))
BOOST_DESCRIBE_STRUCT(SiteList, (), (sites))
BOOST_DESCRIBE_STRUCT(PartitionList, (), (partitions))
BOOST_DESCRIBE_STRUCT(UsageList, (), (usage))
BOOST_DESCRIBE_STRUCT(TrialRequest, (), (project))
BOOST_DESCRIBE_STRUCT(TrialReport, (), (works, why, partition))
BOOST_DESCRIBE_STRUCT(TicketRequest, (), (project, mode, time, address))
BOOST_DESCRIBE_STRUCT(AllocationRequest, (), (batch_job, secret, sites, nodes, time, address))
BOOST_DESCRIBE_STRUCT(ExampleOption, (), (name, words, is_used))
BOOST_DESCRIBE_STRUCT(SiteExample, (), (command, options, job_script, node_script))
BOOST_DESCRIBE_STRUCT(IssuedTicket, (), (partition, ticket))
BOOST_DESCRIBE_STRUCT(Link, (), (code, expires, port))
BOOST_DESCRIBE_STRUCT(PageAddress, (), (url, port, expires))
BOOST_DESCRIBE_STRUCT(LoginRequest, (), (code))
BOOST_DESCRIBE_STRUCT(Login, (), (token, user, expires, admin))
BOOST_DESCRIBE_STRUCT(Draft, (), (text))
BOOST_DESCRIBE_STRUCT(ProgressReport, (JobProgress), (earlier_jobs))
BOOST_DESCRIBE_STRUCT(AddedTasks, (), (id, first, last, created))
}  // namespace api

namespace doctor {
BOOST_DESCRIBE_STRUCT(Finding, (), (check, verdict, detail, remedy))
BOOST_DESCRIBE_STRUCT(Report, (), (is_healthy, findings))
}  // namespace doctor

template <>
inline constexpr const char* json_name<&Work::stdin_path> = "stdin";
template <>
inline constexpr const char* json_name<&Work::stdout_path> = "stdout";
template <>
inline constexpr const char* json_name<&Work::stderr_path> = "stderr";
template <>
inline constexpr const char* json_name<&TaskOutput::out> = "stdout";
template <>
inline constexpr const char* json_name<&TaskOutput::err> = "stderr";
template <>
inline constexpr const char* json_name<&api::OutputFile::output_number> = "part";
template <>
inline constexpr const char* json_name<&api::StreamEvent::event> = other_fields;
template <>
inline constexpr const char* json_name<&api::CommandExports::path> = "PATH";
template <>
inline constexpr const char* json_name<&api::Exports::database> = "HTCGRID_DATABASE";
template <>
inline constexpr const char* json_name<&api::Exports::https> = "HTCGRID_HTTPS";
template <>
inline constexpr const char* json_name<&api::Exports::ca_directory> = "X509_CERT_DIR";
template <>
inline constexpr const char* json_name<&api::Exports::proxy> = "X509_USER_PROXY";
template <>
inline constexpr const char* json_name<&api::Exports::gram5> = "HTCGRID_GRAM5";
template <>
inline constexpr const char* json_name<&api::Exports::arc> = "HTCGRID_ARC";
template <>
inline constexpr const char* json_name<&SiteDefinition::is_shared> = "shared";
template <>
inline constexpr const char* json_name<&SiteDefinition::environment> = "env";
template <>
inline constexpr const char* json_name<&SiteDefinition::arguments> = "arg";
template <>
inline constexpr const char* json_name<&SiteDefinition::parallel_environment> = "pe";
template <>
inline constexpr const char* json_name<&SiteDefinition::ssh_arguments> = "ssh_arg";
template <>
inline constexpr const char* json_name<&SiteDefinition::takes_whole_nodes> = "whole_nodes";
template <>
inline constexpr const char* json_name<&SiteDefinition::omitted> = "omit";
template <>
inline constexpr const char* json_name<&api::ExampleOption::is_used> = "used";
template <>
inline constexpr const char* json_name<&SiteInfo::is_reserved> = "reserved";
template <>
inline constexpr const char* json_name<&SiteInfo::is_checked> = "checked";
template <>
inline constexpr const char* json_name<&SiteInfo::is_guessed> = "guessed";
template <>
inline constexpr const char* json_name<&SiteInfo::definition> = "settings";
template <>
inline constexpr const char* json_name<&doctor::Report::is_healthy> = "healthy";

// The JSON of these two is flatter than the structs are.

template <>
struct Fields<Load> {
    static void list(auto& load, auto field) {
        field("host", load.listing.host);
        field("port", load.listing.port);
        field("gatekeeper_port", load.listing.gatekeeper_port);
        field("site", load.listing.site);
        field("vos", load.listing.vos);
        field("version", load.version);
        field("platform", load.platform);
        field("up", load.is_up);
        field("at", load.at);
        field("queues", load.queues);
        field("outages", load.outages);
    }
};

template <>
struct Fields<PartitionInfo> {
    static void list(auto& partition, auto field) {
        field("id", partition.id);
        field("site", partition.site);
        field("state", partition.state);
        field("handle", partition.handle);
        field("launchers", partition.launchers);
        field("capacity", partition.capacity);
        field("busy_cores", partition.used.cores);
        field("age", partition.age);
        field("time_left", partition.time_left);
        field("owner", partition.group.owner);
        field("project", partition.group.project);
        field("mode", partition.group.mode);
        field("job", partition.job);
        field("nodes", partition.nodes);
        field("joined", partition.joined);
        field("tasks", partition.tasks);
        field("finished_tasks", partition.finished_tasks);
        field("run_time", partition.run_time);
        field("reason", partition.reason);
        field("note", partition.note);
        field("failed", partition.has_failed);
        field("quarantined", partition.quarantined);
        field("ordered", partition.ordered);
        field("started", partition.started);
        field("ended", partition.ended);
    }
};

}  // namespace htcgrid
