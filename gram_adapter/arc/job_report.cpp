#include "gram_adapter/arc/job_report.hpp"

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/explain.hpp"
#include "libhtcgrid/model/load.hpp"

namespace htcgrid::arc {
namespace {

std::int64_t whole_seconds(Duration time) {
    return std::chrono::round<std::chrono::seconds>(time).count();
}

/// HTCondor takes a failed job that has an exit code for one that ran to its end, so no other failure has
/// one.
std::optional<int> exit_code_of(const JobInfo& report) {
    constexpr int signal_base = 128;
    const TaskStatus& task = report.task;
    if (task.state == TaskState::done) return 0;
    if (task.state != TaskState::failed) return std::nullopt;
    if (task.reason == Reason::signal) return signal_base + task.signal.value_or(0);
    return task.reason == Reason::exit ? task.exit_code : std::nullopt;
}

/// It is empty unless the job has failed or been cancelled.
std::string failure_of(const JobInfo& report) {
    if (!has_ended(report.job.state) || report.job.state == TaskState::done) return "";
    if (report.job.state == TaskState::cancelled || report.task.history.empty())
        return fmt::format("The job was {}", report.job.notice.value_or("cancelled"));
    return "The job " + describe_ending(report.task.history.back());
}

std::string job_log(const JobInfo& report) {
    std::string log = fmt::format("{} Accepted as job {} of the account {}\n",
                                  format_utc(report.job.submitted), number(report.job.id), report.job.owner);
    for (const std::string& name : report.activity.ignored)
        log += fmt::format("{} has no effect at this gateway\n", name);
    for (const Attempt& attempt : report.task.history) {
        if (attempt.started)
            log += fmt::format("{} Attempt {} started on {}\n", format_utc(*attempt.started), attempt.number,
                               attempt.host);
        if (attempt.ended)
            log += fmt::format("{} Attempt {} {}\n", format_utc(*attempt.ended), attempt.number,
                               describe_ending(attempt));
    }
    if (report.job.notice) log += fmt::format("The job is {}\n", *report.job.notice);
    return log;
}

void add_last_attempt(xml::Node activity, const JobInfo& report) {
    if (report.task.history.empty()) return;
    const Attempt& attempt = report.task.history.back();
    xml::add_element(activity, "ExecutionNode", attempt.host);
    if (attempt.started) xml::add_element(activity, "StartTime", format_utc(*attempt.started));
    if (attempt.started && attempt.ended)
        xml::add_element(
            activity, "UsedTotalWallTime",
            std::to_string(whole_seconds(*attempt.ended - *attempt.started) * report.activity.slots));
    if (attempt.cpu_time)
        xml::add_element(activity, "UsedTotalCPUTime", std::to_string(whole_seconds(*attempt.cpu_time)));
    if (attempt.peak_memory)
        xml::add_element(activity, "UsedMainMemory", std::to_string(*attempt.peak_memory / kibibyte));
}

}  // namespace

std::string_view state_of(const store::GridSession& session, const JobStatus& job) {
    switch (job.state) {
        case TaskState::held: return session.awaits_inputs ? "PREPARING" : "HELD";
        case TaskState::waiting:
        case TaskState::ready: return "QUEUING";
        case TaskState::running: return job.stopping > 0 ? "KILLING" : "RUNNING";
        case TaskState::done: return "FINISHED";
        case TaskState::cancelled: return session.failure ? "FAILED" : "KILLED";
        case TaskState::failed: break;
    }
    return "FAILED";
}

void add_computing_activity(xml::Node parent, const JobInfo& report) {
    const xml::Node element = xml::add_element(parent, "ComputingActivity");
    const auto add = [&](std::string_view name, const auto& value) {
        if (const std::string text = fmt::format("{}", value); !text.empty())
            xml::add_element(element, name, text);
    };
    const Activity& activity = report.activity;
    const JobStatus& job = report.job;
    add("ID", "urn:caid:htcgrid:" + report.session.key);
    add("IDFromEndpoint", "urn:idfe:" + report.session.key);
    add("LocalIDFromManager", number(job.id));
    add("Name", activity.name);
    add("Type", "single");
    add("JobDescription", "emies:adl");
    add("State", fmt::format("arcrest:{}", state_of(report.session, job)));
    if (job.state == TaskState::failed) add("RestartState", "arcrest:QUEUING");
    if (const auto code = exit_code_of(report)) add("ExitCode", *code);
    add("Error", failure_of(report));
    add("Owner", report.session.subject.empty() ? job.owner : report.session.subject);
    add("LocalOwner", job.owner);
    add("UserDomain", job.project);
    add("Queue", activity.queue.empty() ? default_queue : activity.queue);
    add("RequestedSlots", activity.slots);
    if (activity.wall_time > Duration{})
        add("RequestedTotalWallTime", whole_seconds(activity.wall_time) * activity.slots);
    add("StdIn", activity.stdin_path);
    add("StdOut", activity.stdout_path);
    add("StdErr", activity.stderr_path);
    add("LogDir", activity.log_directory);
    add("SubmissionTime", format_utc(job.submitted));
    if (job.ended) add("EndTime", format_utc(*job.ended));
    if (report.kept_until) add("WorkingAreaEraseTime", format_utc(*report.kept_until));
    if (report.proxy_expiry) add("ProxyExpirationTime", format_utc(*report.proxy_expiry));
    add_last_attempt(element, report);
}

std::optional<std::string> diagnostic_file(std::string_view name, const JobInfo& report) {
    if (name == "description") return report.description;
    if (name == "errors") return job_log(report);
    if (name == "status") return fmt::format("{}\n", state_of(report.session, report.job));
    if (const std::string failure = failure_of(report); name == "failed" && !failure.empty())
        return failure + "\n";
    if (name != "xml") return std::nullopt;
    pugi::xml_document document;
    add_computing_activity(document, report);
    return xml::to_text(document);
}

}  // namespace htcgrid::arc
