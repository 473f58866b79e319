#include "workflow/condor/cluster.hpp"

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/task_spec.hpp"
#include "workflow/condor/commands.hpp"

namespace htcgrid::workflow {

std::vector<wire::Proc> read_procs(const SubmitDescription& description, const EvaluationContext& context,
                                   SubmitFileCache& submit_files, const wire::ResourceRequest& defaults,
                                   Warnings& warnings) {
    std::vector<wire::Proc> procs;
    std::int64_t bytes = 0;
    EvaluationRecord record;
    for_each_job(description, context, submit_files, record, [&](Macros& macros) {
        procs.push_back(read_proc(macros, context.directory, defaults, warnings));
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

void add_procs(JobDescription& job, std::vector<wire::Proc> procs) {
    use_condor_conventions(job);
    job.tasks.reserve(procs.size());
    for (wire::Proc& proc : procs) {
        TaskSpec& task = job.tasks.emplace_back(TaskSpec{.name = fmt::format("process{}", job.tasks.size())});
        if (proc.priority() != 0) task.priority = add_priorities(job.priority, proc.priority());
        if (proc.site().empty()) {
            set_request(task, proc.resources(), job);
            if (proc.max_retries() > job.retries) task.retries = proc.max_retries();
        } else {
            keep_at_gateway(task, job);
        }
        if (is_plain(proc)) {
            set_program(task, proc.program(), job);
        } else {
            wire::Node work;
            *work.mutable_proc() = std::move(proc);
            task.wrapper = wrapper_for(work);
        }
    }
}

void fill_in_cluster(wire::Proc& proc, std::int64_t cluster) {
    const auto fill = [&](std::string* text) {
        *text = replace_all(*text, cluster_mark, std::to_string(cluster));
    };
    wire::Program& program = *proc.mutable_program();
    for (std::string* const text :
         {program.mutable_directory(), program.mutable_stdin_path(), program.mutable_stdout_path(),
          program.mutable_stderr_path(), proc.mutable_remaps()})
        fill(text);
    for (auto* const list : {program.mutable_arguments(), proc.mutable_inputs(), proc.mutable_outputs()}) {
        for (std::string& text : *list) fill(&text);
    }
    for (wire::Variable& variable : *program.mutable_environment()) fill(variable.mutable_value());
}

}  // namespace htcgrid::workflow
