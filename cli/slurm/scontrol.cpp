// scontrol shows jobs and settings, and holds, releases and requeues jobs.
#include <fcntl.h>

#include <fmt/format.h>

#include "cli/display/terminal.hpp"
#include "cli/slurm/formats.hpp"
#include "cli/slurm/job_records.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/client/own_task.hpp"
#include "libhtcgrid/model/indices.hpp"
#include "libhtcgrid/model/private_directory.hpp"
#include "workflow/batch/prologue.hpp"

namespace htcgrid::slurm {
namespace {

constexpr std::string_view scontrol_syntax =
    "a,all M,clusters= d,details h,help hide local o,oneliner Q,quiet usage v,verbose V,version";

/// scontrol takes the start of a word for the whole, in any case.
bool abbreviates(std::string_view word, std::string_view whole, std::size_t least = 1) {
    return word.size() >= least && whole.starts_with(lower_case(word));
}

void print_entry(const std::vector<std::string>& lines, bool on_one_line) {
    std::vector<std::string> shown;
    std::ranges::transform(lines, std::back_inserter(shown), printable);
    cli::print_line(
        fmt::format("{}{}", fmt::join(shown, on_one_line ? " " : "\n   "), on_one_line ? "" : "\n"));
}

std::vector<std::string> describe_job(const JobRecord& record) {
    const JobStatus& job = record.job->status;
    const Attempt& attempt = record.attempt();
    const Resources& needs = job.resources;
    const std::string array =
        record.is_array() ? fmt::format(" ArrayJobId={} ArrayTaskId={}", number(job.id), record.index_text())
                          : "";
    const bool has_expected_end = attempt.started && needs.time > Duration{} && !record.ended();
    const std::optional<Timestamp> end =
        has_expected_end ? attempt.started.value_or(Timestamp{}) + needs.time : record.ended();
    std::vector<std::string> lines{
        fmt::format("JobId={}{} JobName={}", record.raw_id(), array, job.name),
        fmt::format("UserId={}({})", job.owner, ::getuid()),
        fmt::format("Nice={} Account={} QOS={}", -job.priority, job.project.empty() ? "(null)" : job.project,
                    record.label("qos", "(null)")),
        fmt::format(
            "JobState={} Reason={} Dependency={}", record.state().name, record.state().reason,
            record.tasks->state == TaskState::waiting ? record.label("dependency", "(null)") : "(null)"),
        fmt::format("Restarts={} BatchFlag=1 ExitCode={}", std::max(attempt.number - 1, 0),
                    record.exit_code()),
        fmt::format("RunTime={} TimeLimit={}", full_time(record.run_time()),
                    needs.time == Duration{} ? "UNLIMITED" : full_time(needs.time)),
        fmt::format("SubmitTime={}", date_text(job.submitted, "")),
        fmt::format("StartTime={} EndTime={}", date_text(attempt.started, "Unknown"),
                    date_text(end, "Unknown")),
        fmt::format("Partition={}", record.partition()),
        fmt::format("NodeList={}", attempt.host),
        fmt::format("NumNodes={} NumCPUs={} NumTasks={} CPUs/Task={}", needs.nodes, record.cpus(),
                    record.label("ntasks", "1"), record.label("cpus-per-task", std::to_string(needs.cpus))),
        fmt::format("TRES={}", resources_text(needs)),
        fmt::format("MinCPUsNode={} MinMemoryNode={}", needs.cpus, memory_text(needs.memory)),
        fmt::format("Command={}", record.label("command", "(null)")),
        fmt::format("WorkDir={}", record.job->directory)};
    if (!attempt.host.empty()) lines.push_back("BatchHost=" + attempt.host);
    if (!record.label("comment").empty()) lines.push_back("Comment=" + record.label("comment"));
    lines.insert(lines.end(),
                 {"StdErr=" + record.stream_path("stderr"), "StdIn=" + record.stream_path("stdin"),
                  "StdOut=" + record.stream_path("stdout")});
    return lines;
}

void show_jobs(const std::string& id, bool on_one_line) {
    RecordFilter filter;
    id.empty() ? static_cast<void>(filter.ended_within = listed_after_end)
               : filter.jobs.push_back(parse_job_id(id));
    api::Gateway gateway = running_gateway();
    const JobRecords listed{gateway, filter};
    if (listed.all().empty() && !id.empty()) refuse("Invalid job id specified");
    if (listed.all().empty()) cli::print_line("No jobs in the system");
    for (const JobRecord& record : listed.all()) print_entry(describe_job(record), on_one_line);
}

void show_partitions(const std::string& name, bool on_one_line) {
    const std::vector<SiteInfo> sites = partition_sites(running_gateway().sites());
    if (!name.empty() && std::ranges::count(sites, name, &SiteInfo::name) == 0)
        refuse("Partition {} not found", printable(name));
    for (const SiteInfo& site : sites) {
        if (!name.empty() && site.name != name) continue;
        const int nodes = site.max_nodes.value_or(1);
        const std::optional<Duration> longest = site.longest_task();
        print_entry(
            {"PartitionName=" + site.name, fmt::format("Default={}", &site == &sites.front() ? "YES" : "NO"),
             fmt::format("DefaultTime=NONE MaxNodes={} MaxTime={}", nodes,
                         longest ? full_time(*longest) : "UNLIMITED"),
             fmt::format("State={} TotalCPUs={} TotalNodes={}", site.problem ? "DOWN" : "UP",
                         std::int64_t{nodes} * site.node.cores, nodes)},
            on_one_line);
    }
}

/// These are the settings that programs ask for. Some poll once in each time slice, so that is short.
void show_configuration() {
    cli::print_line("Configuration data as of " + date_text(time_now(), ""));
    const std::initializer_list<std::pair<const char*, std::string>> settings{
        {"ClusterName", "htcgrid"},
        {"MaxArraySize", std::to_string(limits::tasks_per_job)},
        {"MinJobAge", fmt::format("{} sec", std::chrono::seconds{listed_after_end}.count())},
        {"SchedulerTimeSlice", "1 sec"}};
    for (const auto& [name, value] : settings) cli::print_line(fmt::format("{:<23} = {}", name, value));
}

void show(Words operands, bool on_one_line) {
    if (operands.empty() || operands.size() > 2) refuse("show takes what to show, and at most one name");
    const std::vector<std::string_view> parts = split(operands.front(), '=');
    const std::string_view what = parts.front();
    const std::string second_operand = operands.size() > 1 ? operands.back() : "";
    const std::string name = parts.size() > 1 ? std::string{parts.back()} : second_operand;
    if (abbreviates(what, "jobs") || abbreviates(what, "jobid")) return show_jobs(name, on_one_line);
    if (abbreviates(what, "partitions") || abbreviates(what, "partitionname"))
        return show_partitions(name, on_one_line);
    if (abbreviates(what, "config")) return show_configuration();
    if (abbreviates(what, "hostlist", 5)) return cli::print_line(compress_hosts(expand_hosts(name)));
    if (!abbreviates(what, "hostnames", 5)) refuse("show {} is not supported", printable(what));
    const std::vector<std::string> hosts =
        expand_hosts(name.empty() ? environment_variable("SLURM_JOB_NODELIST").value_or("") : name);
    if (hosts.empty()) refuse("the host list is empty");
    for (const std::string& host : hosts) cli::print_line(host);
}

bool is_own_task(const Target& target) {
    const std::optional<Target> own = own_task();
    const bool is_array = environment_variable("SLURM_ARRAY_TASK_ID").has_value();
    return own && own->job == target.job && (target.index ? target.index == own->index : !is_array);
}

/// The shepherd starts the task again when it finds the file, so this needs no way to the gateway.
void requeue_own_task() {
    const auto directory = environment_variable(private_directory_variable);
    const auto script =
        to_integer<pid_t>(environment_variable(workflow::script_process_variable).value_or(""));
    if (!directory || script.value_or(0) <= 1) refuse("only a batch script can requeue itself");
    static_cast<void>(open_file(fs::path{*directory} / restart_file, O_WRONLY | O_CREAT));
    static_cast<void>(std::signal(SIGTERM, SIG_IGN));  // We are in the script's process group too.
    ::kill(-script.value_or(0), SIGTERM);
}

void act_on_jobs(std::string_view action, Words operands) {
    std::vector<Target> targets;
    for (const std::string& operand : operands) {
        const std::string list =
            lower_case(operand).starts_with("jobid=") ? std::string{split(operand, '=').back()} : operand;
        for (const std::string& id :
             list.find('[') == std::string::npos ? comma_list(list) : std::vector{list})
            std::ranges::move(targets_of(parse_job_id(id)), std::back_inserter(targets));
    }
    if (targets.empty()) refuse("No job identification provided");
    if (action == "retry" && targets.size() == 1 && is_own_task(targets.front())) return requeue_own_task();
    api::Gateway gateway = running_gateway();
    for (const Target& target : targets) {
        if (gateway.act(target, action).tasks == 0 && action == "retry")
            refuse(
                "job {} cannot be requeued: only a job that has failed can be, or a running job by its own "
                "script",
                to_string(target));
    }
}

}  // namespace

int scontrol(Words words) {
    const ParsedOptions options = parse_command("scontrol", words, scontrol_syntax);
    if (options.operands.empty()) refuse("name a command: show, hold, release, requeue or ping");
    const std::string& command = options.operands.front();
    const Words rest = std::span{options.operands}.subspan(1);
    if (abbreviates(command, "show", 3)) {
        show(rest, options.find("oneliner") != nullptr);
    } else if (is_listed(lower_case(command), "hold uhold")) {
        act_on_jobs("hold", rest);
    } else if (abbreviates(command, "release", 3)) {
        act_on_jobs("release", rest);
    } else if (abbreviates(command, "requeue", 3)) {
        act_on_jobs("retry", rest);
    } else if (abbreviates(command, "ping", 3)) {
        cli::print_line(fmt::format("Slurmctld(primary) at {} is UP", running_gateway().load().listing.host));
    } else {
        refuse("the command {} is not supported", quote(command));
    }
    return exit_success;
}

}  // namespace htcgrid::slurm
