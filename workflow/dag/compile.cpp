#include "workflow/dag/compile.hpp"

#include <algorithm>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/task_spec.hpp"
#include "libhtcgrid/model/validate.hpp"
#include "workflow/condor/cluster.hpp"
#include "workflow/condor/commands.hpp"
#include "workflow/condor/queue.hpp"
#include "workflow/dag/script_macros.hpp"

namespace htcgrid::workflow {
namespace {

constexpr std::array startup_macros{"cluster", "clusterid",  "dagmanjobid",
                                    "retry",   "dag_status", "failed_count"};

constexpr std::array date_macros{"submit_time", "year", "month", "day"};

bool uses_startup_macros(const Macros& macros) {
    const auto is_used = [&](const char* name) { return macros.is_used(name); };
    return std::ranges::any_of(startup_macros, is_used) || std::ranges::any_of(date_macros, is_used) ||
           macros.is_random();
}

bool file_is_present(const fs::path& file) {
    return ::access(file.c_str(), F_OK) == 0;
}

class NodeCompiler {
public:
    NodeCompiler(const JobDescription& job, const DagOptions& options, Warnings& warnings)
        : job_{job},
          defaults_{request_of(job.resources)},
          options_{options},
          warnings_{warnings},
          submit_files_{options.directory} {}

    TaskSpec compile(DagNode& source, bool has_parents) {
        wire::Node& node = source.node;
        TaskSpec task{.name = node.name(), .version = node.version()};
        if (source.priority != 0) task.priority = add_priorities(job_.priority, source.priority);
        if (source.role != DagNode::Role::normal) {
            task.skip = true;
            return task;
        }
        task.retries = source.retries;
        task.exit_rules = source.exit_rules;
        *node.mutable_defaults() = defaults_;
        node.set_site(options_.site);
        if (!options_.site.empty()) set_request(task, request_of({}), job_);
        location_ = &source.location;
        may_come_later_ = has_parents;
        check_scripts(node);
        may_come_later_ = has_parents || node.has_pre();
        if (node.has_dag_file()) check_sub_dag(node);
        if (node.has_submit_file() || node.has_description()) preview_jobs(source, task);
        if (node.work_case() == wire::Node::WORK_NOT_SET && !node.has_pre() && !node.has_post()) {
            task.skip = true;
            return task;
        }
        if (options_.relocation) options_.relocation->apply(node);
        task.wrapper = wrapper_for(node);
        if (!task.command.empty()) task.wrapper->bypass_if_unchanged = std::move(source.stamps);
        return task;
    }

private:
    [[nodiscard]] std::string shown(const fs::path& file) const {
        const fs::path near = file.lexically_normal().lexically_proximate(options_.directory);
        return quote(near.native().starts_with("../..") ? file.native() : near.native());
    }

    void note_missing(const fs::path& file, const SourceLocation& location, bool is_worth_a_warning) const {
        // A path outside the directory that travels is the gateway's.
        if (options_.allows_missing || (options_.relocation && !options_.relocation->covers(file))) return;
        const bool is_on_path =
            is_worth_a_warning && find_program(file.filename().native(), default_search_path);
        if (!may_come_later_)
            refuse_at(location, "there is no file {}{}", shown(file),
                      is_on_path ? "; the PATH is not searched, so give the program's full path" : "");
        if (is_worth_a_warning) warnings_.add(location, fmt::format("there is no file {} yet", shown(file)));
    }

    void check_scripts(const wire::Node& node) {
        if (!options_.checks_programs) return;
        for (const wire::Node::Script* const script : {&node.pre(), &node.post()}) {
            if (!script->words().empty() && !file_is_present(fs::path{node.directory()} / script->words(0)))
                note_missing(fs::path{node.directory()} / script->words(0), *location_, true);
            may_come_later_ = may_come_later_ || node.has_pre();  // The PRE script may make the POST script.
        }
    }

    void check_sub_dag(const wire::Node& node) {
        const fs::path file = fs::path{node.directory()} / node.dag_file();
        if (!file_is_present(file)) return note_missing(file, *location_, false);
        if (options_.depth >= limits::workflow_depth)
            refuse("sub-DAGs are nested deeper than the limit of {}: does one name itself?",
                   limits::workflow_depth);
        if (!checked_dags_.insert(file).second) return;
        DagOptions inner = options_;
        inner.directory = node.directory();
        inner.checks_programs = inner.checks_programs && !may_come_later_;
        inner.allows_missing = inner.allows_missing || may_come_later_;
        ++inner.depth;
        static_cast<void>(compile_dag(read_dag(file, inner.directory, warnings_),
                                      {.resources = job_.resources}, inner, warnings_));
    }

    /// Returns null if the node's submit file is yet to be made.
    const SubmitDescription* description_of(const wire::Node& node) {
        if (node.has_description()) {
            const wire::Node::Text& text = node.description();
            const auto [entry, is_new] = inline_descriptions_.try_emplace({text.file(), text.line()});
            if (is_new) entry->second = parse_description(text.text(), entry->first);
            return &entry->second;
        }
        const fs::path file = fs::path{node.directory()} / node.submit_file();
        if (file_is_present(file)) return &submit_files_.read(file);
        if (node.has_pre() || options_.allows_missing) return nullptr;
        refuse("there is no file {}{}", shown(file),
               may_come_later_ ? "; if an earlier node makes it, add --allow-missing" : "");
    }

    void check_list(const fs::path& file, const SourceLocation& location) {
        if (!file_is_present(file)) {
            if (options_.checks_programs) note_missing(file, location, false);
        } else if (!may_come_later_ && checked_lists_.insert(file).second) {
            const QueueStatement queue{.source = QueueStatement::Source::file, .text = file};
            const ItemList list = with_location(location, [&] { return items_of(queue, {}, {}); });
            for (const std::string& warning : list.warnings) warnings_.add(location, warning);
        }
    }

    void preview_jobs(DagNode& source, TaskSpec& task) {
        wire::Node& node = source.node;
        const SubmitDescription* const description = description_of(node);
        if (description == nullptr) return;
        EvaluationContext context = evaluation_context_of(node, options_.environment, {});
        context.is_preview = true;
        EvaluationRecord record;
        wire::Proc proc;
        int jobs = 0;
        bool is_static = true;
        for_each_job(*description, context, submit_files_, record, warnings_, [&](Macros& macros) {
            if (++jobs > 1) return false;
            proc = read_proc(macros, context.directory, defaults_, warnings_);
            is_static = !uses_startup_macros(macros);
            if (previewed_.insert(description).second) warn_of_unused(macros, warnings_);
            return true;
        });
        for (const auto& [file, location] : record.lists) check_list(file, location);
        if (jobs > 1 || record.has_skipped_items)
            check_macros_for_many_jobs(node.post(), !record.has_skipped_items);
        const bool is_remote = !proc.site().empty();
        if (is_remote) keep_at_gateway(task, job_);
        if (record.has_skipped_items || jobs == 0) return;
        if (options_.checks_programs && is_static) check_files(proc, node);
        if (jobs > 1) return;
        if (!is_remote) set_request(task, proc.resources(), job_);
        if (!task.priority && proc.priority() != 0)
            task.priority = add_priorities(job_.priority, proc.priority());
        if (!node.has_pre() && !node.has_post() && is_static && !is_remote && !options_.relocation)
            run_directly(std::move(proc), record, source, task);
    }

    /// Gives the task the retries and, if it can do without the wrapper, the program of the node's one job.
    void run_directly(wire::Proc proc, const EvaluationRecord& record, DagNode& source,
                      TaskSpec& task) const {
        if (proc.max_retries() > 0) {
            // With rules of its own, the node must see only the job's last run, and so it runs a child job.
            if (task.retries.value_or(job_.retries) > 0 || task.exit_rules || proc.has_retry_until()) return;
            task.retries = proc.max_retries();
            source.node.set_has_max_retries(true);
        }
        if (!is_plain(proc)) return;
        // This is the job's id times a million, plus the node's index.
        proc.set_cluster(fmt::format("{}{:06}", cluster_mark, job_.tasks.size() + 1));
        set_program(task, proc.program(), job_);
        set_container(task, proc);
        set_job_variables(task, proc, options_.environment);
        validate_task(job_, task);
        for (const SubmitDescription* const read : record.files) {
            if (!read->file.empty()) source.stamps.push_back({read->file, read->stamp});
        }
    }

    /// A later node's input is usually an earlier one's output, but its program seldom is.
    void check_files(const wire::Proc& proc, const wire::Node& node) const {
        for (const fs::path& file : missing_files(proc))
            note_missing(file, *location_, file == proc.program().arguments(0) && !node.has_pre());
    }

    const JobDescription& job_;
    wire::ResourceRequest defaults_;
    const DagOptions& options_;
    Warnings& warnings_;
    SubmitFileCache submit_files_;
    std::map<SourceLocation, SubmitDescription> inline_descriptions_;
    std::set<const SubmitDescription*> previewed_;
    std::set<fs::path> checked_dags_;
    std::set<fs::path> checked_lists_;

    // These two describe the node that is being compiled.
    const SourceLocation* location_ = nullptr;
    bool may_come_later_ = false;  // Something runs before it, and may make a file that it needs.
};

}  // namespace

EvaluationContext evaluation_context_of(const wire::Node& node, const Environment& environment,
                                        const StartupValues& startup) {
    EvaluationContext context{
        node.directory(), environment, {{"job", node.name()}, {"dag_node_name", node.name()}}};
    const std::array<std::int64_t, startup_macros.size()> values{startup.cluster,    startup.cluster,
                                                                 startup.workflow,   startup.retry,
                                                                 startup.dag_status, startup.failed_count};
    for (std::size_t i = 0; i < values.size(); ++i)
        context.prepended.emplace_back(startup_macros.at(i), std::to_string(values.at(i)));
    context.submit_time = startup.time;
    if (node.has_submit_file()) context.prepended.emplace_back("submit_file", node.submit_file());
    if (!node.site().empty()) context.prepended.emplace_back("htcgrid_site", node.site());
    for (const wire::Variable& variable : node.prepended())
        context.prepended.emplace_back(variable.name(), variable.value());
    for (const wire::Variable& variable : node.appended())
        context.appended.emplace_back(variable.name(), variable.value());
    return context;
}

JobDescription compile_dag(Dag dag, JobDescription job, const DagOptions& options, Warnings& warnings) {
    use_condor_conventions(job);
    job.throttles = std::move(dag.max_running);
    if (dag.final_node) job.final_task = *dag.final_node + 1;
    std::vector<bool> has_parents(dag.nodes.size());
    if (dag.final_node) has_parents[*dag.final_node] = dag.nodes.size() > 1;
    const auto is_done = [&](TaskIndex node) { return dag.nodes[node].role == DagNode::Role::done; };
    for (const auto& [edge, location] : dag.edges) {
        has_parents[edge.child] = true;
        if (!is_done(edge.parent) && !is_done(edge.child))
            job.edges.push_back({edge.parent + 1, edge.child + 1});
    }
    NodeCompiler compiler{job, options, warnings};
    job.tasks.reserve(dag.nodes.size());
    for (; !dag.nodes.empty(); dag.nodes.pop_front()) {
        DagNode& node = dag.nodes.front();
        job.tasks.push_back(with_location(
            node.location, [&] { return compiler.compile(node, has_parents[job.tasks.size()]); }));
        if (job.throttles.contains(node.category)) job.tasks.back().throttle = node.category;
    }
    for (const auto& [name, value] : dag.environment) job.environment[name] = value;
    std::erase_if(job.inherited, [&](const std::string& name) { return dag.environment.contains(name); });
    return job;
}

}  // namespace htcgrid::workflow
