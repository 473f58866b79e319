#include "workflow/condor/cluster.hpp"

#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/model/units.hpp"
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
        if (bytes > limits::workflow_spec_bytes)
            fail(ErrorKind::too_large, "its jobs take more than the limit of {} to describe",
                 format_size(limits::workflow_spec_bytes));
        return true;
    });
    if (procs.empty())
        refuse_at(description.location, "it queues no job: its count is 0, or its list is empty");
    return procs;
}

bool is_plain(const wire::Proc& proc) {
    return !proc.transfers() && proc.max_retries() == 0 &&
           proc.program().SerializeAsString().find(cluster_mark) == std::string::npos;
}

wire::Plan compile_cluster(std::vector<wire::Proc> procs, const wire::Step& rules) {
    WorkflowGraph graph;
    for (wire::Proc& proc : procs) {
        GraphNode node{fmt::format("process{}", graph.nodes.size()), rules, proc.resources(),
                       proc.priority()};
        node.has_remote_job = !proc.site().empty();
        if (node.has_remote_job) node.resources = request_of({});
        if (is_plain(proc)) {
            *node.step.mutable_shortcut() = std::move(*proc.mutable_program());
        } else {
            wire::Node work;
            *work.mutable_proc() = std::move(proc);
            node.step.set_node(work.SerializeAsString());
        }
        graph.nodes.push_back(std::move(node));
    }
    return compile_graph(std::move(graph));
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
