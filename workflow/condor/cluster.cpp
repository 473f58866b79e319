#include "workflow/condor/cluster.hpp"

#include <algorithm>
#include <array>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/task_spec.hpp"
#include "workflow/condor/commands.hpp"

namespace htcgrid::workflow {
namespace {

/// HTCondor stores only how a later job differs from the first, so what that job leaves empty is not cleared.
bool lacks_what_first_has(const wire::Proc& later, const wire::Proc& first) {
    const auto given = [](const wire::Proc& proc) {
        const wire::Program& program = proc.program();
        return std::array{program.arguments_size() > 1,   !program.stdin_path().empty(),
                          !program.stdout_path().empty(), !program.stderr_path().empty(),
                          !proc.inputs().empty(),         proc.lists_outputs(),
                          !proc.remaps().empty()};
    };
    // The variables are sorted by name.
    const auto name = [](const wire::Variable& variable) -> const std::string& { return variable.name(); };
    return !std::ranges::equal(given(later), given(first), std::greater_equal{}) ||
           !std::ranges::includes(later.program().environment(), first.program().environment(), {}, name,
                                  name);
}

}  // namespace

std::vector<wire::Proc> read_procs(const SubmitDescription& description, const EvaluationContext& context,
                                   SubmitFileCache& submit_files, const wire::ResourceRequest& defaults,
                                   Warnings& warnings) {
    std::vector<wire::Proc> procs;
    std::int64_t bytes = 0;
    EvaluationRecord record;
    const auto cluster = std::ranges::find(context.prepended, "cluster", &Variables::value_type::first);
    for_each_job(description, context, submit_files, record, warnings, [&](Macros& macros) {
        procs.push_back(read_proc(macros, context.directory, defaults, warnings));
        if (cluster != context.prepended.end()) procs.back().set_cluster(cluster->second);
        procs.back().set_process(static_cast<int>(procs.size() - 1));
        if (lacks_what_first_has(procs.back(), procs.front()))
            warnings.add(description.location,
                         "a later job lacks arguments, files or variables that the first job has. It runs "
                         "without them, though HTCondor would copy them from the first");
        if (procs.size() == 1) warn_of_unused(macros, warnings);
        bytes += static_cast<std::int64_t>(procs.back().ByteSizeLong());
        if (bytes > limits::request_bytes)
            fail(ErrorKind::too_large, "its jobs take more than the limit of {} to describe",
                 format_size(limits::request_bytes));
        return true;
    });
    if (procs.empty())
        refuse_at(description.location, "it queues no job: its count is 0, or its list is empty");
    return procs;
}

bool is_plain(const wire::Proc& proc) {
    return !proc.transfers() && proc.program().SerializeAsString().find(cluster_mark) == std::string::npos;
}

void add_procs(JobDescription& job, std::vector<wire::Proc> procs, const Environment& environment) {
    use_condor_conventions(job);
    job.tasks.reserve(procs.size());
    for (wire::Proc& proc : procs) {
        TaskSpec& task = job.tasks.emplace_back(TaskSpec{.name = fmt::format("process{}", job.tasks.size())});
        if (proc.priority() != 0) task.priority = add_priorities(job.priority, proc.priority());
        if (proc.site().empty()) {
            set_request(task, proc.resources(), job);
            set_container(task, proc);
            if (proc.max_retries() > job.retries) task.retries = proc.max_retries();
            if (proc.has_retry_until()) task.exit_rules = ExitRules{.no_retry_on = proc.retry_until()};
        } else {
            keep_at_gateway(task, job);
        }
        if (is_plain(proc)) {
            set_program(task, proc.program(), job);
            set_job_variables(task, proc, environment);
        } else {
            wire::Node work;
            *work.mutable_proc() = std::move(proc);
            task.wrapper = wrapper_for(work);
        }
    }
}

void fill_in_cluster(wire::Proc& proc, std::int64_t cluster) {
    const auto fill = [&](std::string* text) { *text = with_cluster(*text, cluster); };
    wire::Program& program = *proc.mutable_program();
    for (std::string* const text :
         {program.mutable_directory(), program.mutable_stdin_path(), program.mutable_stdout_path(),
          program.mutable_stderr_path(), proc.mutable_remaps(), proc.mutable_cluster()})
        fill(text);
    for (auto* const list : {program.mutable_arguments(), proc.mutable_inputs(), proc.mutable_outputs()}) {
        for (std::string& text : *list) fill(&text);
    }
    for (wire::Variable& variable : *program.mutable_environment()) fill(variable.mutable_value());
}

}  // namespace htcgrid::workflow
