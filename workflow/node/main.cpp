// htcgrid-node runs one DAG node, as DAGMan would: its PRE script, its job, and its POST script. A node that
// is more than one job, or that needs more than it was given, submits a child job
// (libhtcgrid/store/child_jobs.hpp).
#include <fcntl.h>

#include <csignal>
#include <ctime>

#include "libhtcgrid/base/helper.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/formats/condor_syntax.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/model/explain.hpp"
#include "libhtcgrid/model/node_version.hpp"
#include "libhtcgrid/model/private_directory.hpp"
#include "libhtcgrid/model/resource_set.hpp"
#include "libhtcgrid/model/spec_codec.hpp"
#include "schemas/shepherd.pb.h"
#include "workflow/condor/cluster.hpp"
#include "workflow/condor/job_environment.hpp"
#include "workflow/dag/compile.hpp"
#include "workflow/dag/script_macros.hpp"
#include "workflow/dag/versions.hpp"
#include "workflow/node/child.hpp"
#include "workflow/node/remote_staging.hpp"

namespace htcgrid::workflow {
namespace {

using Report = wire::WrapperReport;

Report ended_with(int result, const std::string& detail = "") {
    Report report;
    report.set_ending(result < 0 ? wire::SIGNALLED : wire::EXITED);
    report.set_result(result);
    report.set_detail(detail);
    return report;
}

Report failure_report(wire::Ending ending, const std::string& detail) {
    Report report = ended_with(never_ran, detail);
    report.set_ending(ending);
    return report;
}

bool is_within(const wire::ResourceRequest& request, const Resources& given) {
    const Resources wanted = resources_of(request, given);
    const bool has_time = given.time == Duration{} || (wanted.time > Duration{} && wanted.time <= given.time);
    const ResourceSet room{given.cpus, given.memory, amounts_of(given)};
    const ResourceSet needed{wanted.cpus, wanted.memory, amounts_of(wanted)};
    ResourceSet both = room;
    both.raise_to(needed);
    return both == room && has_time;
}

void write_new_file(const fs::path& file, std::string_view content) {
    write_all(open_file(file, O_WRONLY | O_CREAT | O_TRUNC).get(), content, file);
}

void write_warnings(const Warnings& warnings) {
    for (const std::string& line : warnings.lines())
        write_all(STDERR_FILENO, "htcgrid: " + line + "\n", "standard error");
}

class NodeRun {
public:
    explicit NodeRun(fs::path directory) : directory_{std::move(directory)} {
        if (!input_.ParseFromString(read_file(directory_ / "input", limits::request_bytes)) ||
            !node_.ParseFromString(input_.input()))
            refuse("its input cannot be read");
        granted_ = overlay(Resources{}, decode_task_spec(input_.spec()).resources);
        if (node_.has_proc()) fill_in_cluster(*node_.mutable_proc(), input_.attempt().job());
        const wire::AttemptContext& status = input_.context();
        constexpr int has_failures = 2;
        constexpr int is_aborted = 3;
        const int status_so_far = status.failed_tasks() > 0 ? has_failures : 0;
        const std::int64_t job = input_.attempt().job();
        startup_ = {.workflow = job,
                    .cluster = job * 1'000'000 + input_.attempt().index(),
                    .retry = node_.has_max_retries() ? 0 : status.failures(),
                    .dag_status = status.is_aborted() ? is_aborted : status_so_far,
                    .failed_count = status.failed_tasks(),
                    .time = std::time(nullptr)};
    }

    Report run() {
        Report report = run_stages();
        if (version_ != node_.version() && report.result() == 0 && !report.has_deferral()) {
            report.set_version(version_);
            report.set_detail(fmt::format("{}{}its files have changed since the submission, to version {}",
                                          report.detail(), report.detail().empty() ? "" : "; ", version_));
        }
        if (node_.has_directory_copy() && !report.has_deferral() && !report.submits_child())
            return_files(report);
        return report;
    }

private:
    void return_files(Report& report) const {
        const wire::DirectoryCopy& copy = node_.directory_copy();
        try {
            gather_changed_files(copy, directory_ / "outputs");
            report.set_leaves_outputs(true);
            report.set_keeps_job_result(copy.is_only_work());
            // A retry goes on in the same copy.
            if (report.result() == 0 && startup_.dag_status == 0) mark_copy_as_finished(copy);
        } catch (const Error& error) {
            report = failure_report(wire::OUTPUT_FAILED, error.what());
        }
    }

    /// Only the node of a DAG has a version.
    void read_version() {
        if (!node_.version().empty()) version_ = NodeVersions{}.of(node_, current_environment());
    }

    Report run_stages() {
        read_version();
        const bool has_child_ended = input_.context().has_child_result();
        if (node_.has_pre() && !has_child_ended) {
            Report pre = run_script(node_.pre(), "PRE", std::nullopt);
            if (pre.has_deferral()) return pre;
            if (node_.has_pre_skip() && pre.result() == node_.pre_skip())
                return ended_with(0, "its PRE script skipped it");
            if (pre.result() != 0) return pre;
            read_version();  // The script may have made the job's files.
        }
        Report job = catching_errors("", [&] { return has_child_ended ? finish_child_job() : run_work(); });
        if (job.submits_child() || !node_.has_post()) return job;
        Report post = run_script(node_.post(), "POST", job.result());
        if (job.result() != 0 && !post.has_deferral()) {
            post.set_detail(job.result() <= never_ran
                                ? fmt::format("{}, after this: {}", post.detail(), job.detail())
                                : fmt::format("{}, after its job's {}", post.detail(), job.result()));
        }
        return post;
    }

    static Report catching_errors(const std::string& subject, const std::function<Report()>& work) {
        try {
            return work();
        } catch (const FileError& error) {
            Report report = failure_report(wire::COULD_NOT_START, subject + error.what());
            report.set_detail_code(error.number() == EACCES ? wire::FORBIDDEN_PATH : wire::BAD_PATH);
            report.set_detail_path(error.path());
            return report;
        } catch (const std::exception& error) {
            return failure_report(wire::COULD_NOT_START, subject + error.what());
        }
    }

    [[nodiscard]] Report child_job_result() const {
        const wire::AttemptContext& status = input_.context();
        if (!status.child_problem().empty())
            return failure_report(wire::COULD_NOT_START, status.child_problem());
        const std::string detail = fmt::format("in job {}", status.child_job());
        // Below the signals are the numbers for jobs that had no status of their own.
        return ended_with(status.child_result() < -SIGRTMAX ? 1 : status.child_result(), detail);
    }

    [[nodiscard]] RemoteStaging remote_staging() const {
        return {node_.proc(), scratch(), input_.gateway_home()};
    }

    [[nodiscard]] Report finish_child_job() const {
        Report report = child_job_result();
        if (node_.proc().site().empty() || report.result() == never_ran) return report;
        const auto problem =
            remote_staging().stage_out(JobId{input_.context().child_job()}, report.result() == 0);
        return problem && report.result() == 0 ? failure_report(wire::OUTPUT_FAILED, *problem) : report;
    }

    [[nodiscard]] Report run_script(const wire::Node::Script& script, const char* kind,
                                    std::optional<int> returned) const {
        return catching_errors(fmt::format("its {} script: ", kind), [&] {
            std::optional<JobsOutcome> outcome;
            if (returned)
                outcome = {*returned,
                           *returned != never_ran && needs_job_count(script) ? count_jobs().value_or(1) : 1};
            const int max_retries = node_.has_max_retries() ? 0 : input_.context().retries();
            wire::Program program;
            program.set_directory(node_.directory());
            for (const std::string& word : script_words(node_, startup_, max_retries, outcome))
                program.add_arguments(word);
            program.set_arguments(0, fs::path{node_.directory()} / program.arguments(0));
            const int result = run_child(program, own_environment());
            if (!script.has_defer_status() || result != script.defer_status())
                return ended_with(result, fmt::format("in its {} script", kind));
            Report report = ended_with(0, fmt::format("its {} script asked to be run again later", kind));
            report.mutable_deferral()->set_seconds(script.defer_seconds());
            if (returned) report.mutable_deferral()->set_job_result(*returned);
            return report;
        });
    }

    [[nodiscard]] SubmitDescription read_description(SubmitFileCache& submit_files) const {
        const wire::Node::Text& text = node_.description();
        return node_.has_description() ? parse_description(text.text(), {text.file(), text.line()})
                                       : submit_files.read(fs::path{node_.directory()} / node_.submit_file());
    }

    /// Returns nothing if the items come from outside the submit file, since the jobs may have changed them.
    [[nodiscard]] std::optional<std::int64_t> count_jobs() const {
        if (!node_.has_description() && !node_.has_submit_file()) return 1;
        SubmitFileCache submit_files{node_.directory()};
        const Environment environment = current_environment();
        EvaluationContext context = evaluation_context_of(node_, environment, startup_);
        context.is_preview = true;
        EvaluationRecord record;
        Warnings ignored;
        std::int64_t count = 0;
        for_each_job(read_description(submit_files), context, submit_files, record, ignored, [&](Macros&) {
            ++count;
            return true;
        });
        return record.has_skipped_items ? std::nullopt : std::optional{count};
    }

    Report run_work() {
        if (node_.work_case() == wire::Node::WORK_NOT_SET) return ended_with(0);
        if (node_.has_proc()) {
            return node_.proc().site().empty() ? run_proc(node_.proc())
                                               : submit_child(remote_staging().stage_in());
        }
        const fs::path directory = node_.directory();
        const Environment environment = current_environment();
        Warnings warnings;
        if (node_.has_dag_file()) {
            const DagOptions options{.directory = directory,
                                     .environment = environment,

                                     .allows_missing = true,
                                     .site = node_.site()};
            Dag dag = read_dag(directory / node_.dag_file(), directory, warnings);
            NodeVersions{}.assign(dag, node_.context(), environment);
            const JobDescription child = compile_dag(std::move(dag), empty_child_job(), options, warnings);
            write_warnings(warnings);
            return submit_child(child);
        }
        SubmitFileCache submit_files{directory};
        const SubmitDescription description = read_description(submit_files);
        std::vector<wire::Proc> procs =
            read_procs(description, evaluation_context_of(node_, environment, startup_), submit_files,
                       node_.defaults(), warnings);
        // Each run of a program must be an attempt, so a job that is to be repeated needs a task of its own.
        const wire::Proc& first = procs.front();
        if (procs.size() == 1 && first.site().empty() && is_within(first.resources(), granted_) &&
            (first.max_retries() == 0 || node_.has_max_retries()))
            return run_proc(first);
        if (procs.size() > 1) check_macros_for_many_jobs(node_.post(), count_jobs().has_value());
        write_warnings(warnings);
        JobDescription child = empty_child_job();
        add_procs(child, std::move(procs), environment);
        for (TaskSpec& task : child.tasks)
            (task.exit_rules ? *task.exit_rules : task.exit_rules.emplace()).abort_on_failure = true;
        return submit_child(child);
    }

    [[nodiscard]] JobDescription empty_child_job() const {
        // The gateway gives a child job the directory of its parent, so each task must name its own.
        return {.resources = resources_of(node_.defaults(), {})};
    }

    [[nodiscard]] Report submit_child(const JobDescription& child) const {
        write_new_file(directory_ / "child", api::to_json(child));
        Report report =
            ended_with(0, "it submitted a child job of " + count_of(std::ssize(child.tasks), "task"));
        report.set_submits_child(true);
        return report;
    }

    /// The wrapper's own directory serves as the private directory that a task without a wrapper has.
    void add_job_variables(const wire::Proc& proc, wire::Program& program,
                           const std::vector<std::string>& inherited) const {
        const PrivateValues values{.private_directory = directory_,
                                   .directory = program.directory(),
                                   .cpus = std::to_string(proc.resources().cpus()),
                                   .host = host_name()};
        make_directories(scratch());
        for (const auto& [name, text] : ad_files_of(proc))
            write_new_file(directory_ / name, fill_in_private_values(text, values));
        Environment variables = own_job_variables(program, condor::variables_in(inherited));
        variables.insert(common_job_variables().begin(), common_job_variables().end());
        for (const auto& [name, value] : variables) {
            wire::Variable& variable = *program.add_environment();
            variable.set_name(name);
            variable.set_value(fill_in_private_values(value, values));
        }
    }

    [[nodiscard]] fs::path scratch() const { return directory_ / "tmp"; }

    [[nodiscard]] Report run_program(const wire::Proc& proc, wire::Program program) const {
        const auto& bare = input_.bare_environment();
        const std::vector<std::string> environment = program.inherits_environment()
                                                         ? own_environment()
                                                         : std::vector<std::string>{bare.begin(), bare.end()};
        if (proc.has_job_variables()) add_job_variables(proc, program, environment);
        using std::chrono::milliseconds;
        const TimeLimit time{milliseconds{proc.resources().time_limit_ms()},
                             milliseconds{input_.kill_grace_ms()}};
        const std::optional<int> result =
            proc.container_image().empty()
                ? run_child_within(time, program, environment)
                : run_child_in_container(time, proc, program, environment, directory_.parent_path());
        if (result == 0) return ended_with(0, "");
        if (result) {
            Report failure = ended_with(*result, where_errors_are(program.stderr_path()));
            failure.set_stderr_path(program.stderr_path());
            return failure;
        }
        Report report = ended_with(was_removed, "its job ran past its time limit");
        report.set_ending(wire::TIME_LIMIT);
        return report;
    }

    [[nodiscard]] Report run_proc(const wire::Proc& proc) const {
        if (!proc.transfers()) return run_program(proc, proc.program());
        FileTransfer transfer{proc, scratch()};
        transfer.copy_inputs();
        Report report = run_program(proc, transfer.program());
        if (report.result() == was_removed || (report.result() != 0 && proc.only_on_success())) return report;
        const auto problem = transfer.copy_outputs();
        // A job that failed is not blamed as well for the files that it did not get to.
        return problem && report.result() == 0 ? failure_report(wire::OUTPUT_FAILED, *problem) : report;
    }

    fs::path directory_;
    wire::WrapperInput input_;
    Resources granted_;
    wire::Node node_;
    StartupValues startup_;
    std::string version_;  ///< The version that the node has as it runs.
};

}  // namespace
}  // namespace htcgrid::workflow

int main(int argc, char** argv) {
    using namespace htcgrid;
    constexpr std::string_view purpose = "Runs a node of a workflow: its PRE script, job and POST script.";
    return run_helper(workflow::node_program, purpose, {argv + 1, argv + argc}, [](const auto& words) {
        if (words.size() != 1 || !fs::is_directory(words.back()))
            refuse(
                "this program runs a node of a workflow, and is started by an htcgrid-launcher of its own "
                "release");
        const fs::path directory = words.back();
        workflow::write_new_file(directory / "report",
                                 workflow::NodeRun{directory}.run().SerializeAsString());
        return exit_success;
    });
}
