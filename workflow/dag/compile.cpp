#include "workflow/dag/compile.hpp"

#include <algorithm>

#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/model/validate.hpp"
#include "libhtcgrid/system/process.hpp"
#include "workflow/condor/cluster.hpp"
#include "workflow/condor/commands.hpp"

namespace htcgrid::workflow {
namespace {

constexpr std::array startup_macros{"cluster", "clusterid",  "dagmanjobid",
                                    "retry",   "dag_status", "failed_count"};

bool uses_startup_macros(const Macros& macros) {
    return std::ranges::any_of(startup_macros,
                               [&](const char* name) { return macros.definitions().at(name).is_used; });
}

bool file_is_present(const fs::path& file) {
    return ::access(file.c_str(), F_OK) == 0;
}

class NodeCompiler {
public:
    NodeCompiler(const DagOptions& options, Warnings& warnings)
        : options_{options}, warnings_{warnings}, submit_files_{options.directory} {}

    GraphNode compile(DagNode& source, bool has_parents) {
        wire::Node& node = source.node;
        GraphNode compiled{node.name(), {}, options_.defaults, source.priority, source.category};
        compiled.version = node.version();
        if (source.role != DagNode::Role::normal) return compiled;
        compiled.step = source.rules;
        if (!source.has_own_retries) compiled.step.set_retries(options_.retries);
        *node.mutable_defaults() = options_.defaults;
        node.set_site(options_.site);
        if (!options_.site.empty()) compiled.resources = request_of({});
        location_ = &source.location;
        may_come_later_ = has_parents;
        check_scripts(node);
        may_come_later_ = has_parents || node.has_pre();
        if (node.has_dag_file()) check_sub_dag(node);
        if (node.has_submit_file() || node.has_description()) preview_jobs(node, compiled);
        if (!compiled.step.has_shortcut()) compiled.step.clear_sources();
        if (node.work_case() != wire::Node::WORK_NOT_SET || node.has_pre() || node.has_post())
            compiled.step.set_node(node.SerializeAsString());
        return compiled;
    }

private:
    [[nodiscard]] std::string shown(const fs::path& file) const {
        const fs::path near = file.lexically_normal().lexically_proximate(options_.directory);
        return quote(near.native().starts_with("../..") ? file.native() : near.native());
    }

    void note_missing(const fs::path& file, const SourceLocation& location, bool is_worth_a_warning) const {
        if (options_.allows_missing) return;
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
        static_cast<void>(compile_dag(read_dag(file, inner.directory, warnings_), inner, warnings_));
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

    void preview_jobs(const wire::Node& node, GraphNode& compiled) {
        const SubmitDescription* const description = description_of(node);
        if (description == nullptr) return;
        EvaluationContext context = evaluation_context_of(node, options_.environment, {});
        context.is_preview = true;
        EvaluationRecord record;
        wire::Proc proc;
        int jobs = 0;
        bool is_static = true;
        for_each_job(*description, context, submit_files_, record, [&](Macros& macros) {
            if (++jobs > 1) return false;
            proc = read_proc(macros, context.directory, options_.defaults, warnings_);
            is_static = !uses_startup_macros(macros);
            if (previewed_.insert(description).second) warn_of_unused(macros, warnings_);
            return true;
        });
        if (options_.checks_programs) {
            for (const auto& [file, location] : record.lists) {
                if (!file_is_present(file)) note_missing(file, location, false);
            }
        }
        compiled.has_remote_job = !proc.site().empty();
        if (compiled.has_remote_job) compiled.resources = request_of({});
        if (record.has_skipped_items || jobs == 0) return;
        if (options_.checks_programs && is_static) check_files(proc, node);
        if (jobs > 1) return;
        if (!compiled.has_remote_job) compiled.resources = proc.resources();
        if (compiled.priority == 0) compiled.priority = proc.priority();
        if (!is_static || !is_plain(proc) || node.has_pre() || node.has_post()) return;
        *compiled.step.mutable_shortcut() = std::move(*proc.mutable_program());
        for (const SubmitDescription* const read : record.files) {
            if (read->file.empty()) continue;
            wire::Variable& source = *compiled.step.add_sources();
            source.set_name(read->file);
            source.set_value(read->stamp);
        }
    }

    /// A later node's input is usually an earlier one's output, but its program seldom is.
    void check_files(const wire::Proc& proc, const wire::Node& node) const {
        for (const fs::path& file : missing_files(proc))
            note_missing(file, *location_, file == proc.program().arguments(0) && !node.has_pre());
    }

    const DagOptions& options_;
    Warnings& warnings_;
    SubmitFileCache submit_files_;
    std::map<SourceLocation, SubmitDescription> inline_descriptions_;
    std::set<const SubmitDescription*> previewed_;
    std::set<fs::path> checked_dags_;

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
    if (!node.site().empty()) context.prepended.emplace_back("htcgrid_site", node.site());
    for (const wire::Variable& variable : node.prepended())
        context.prepended.emplace_back(variable.name(), variable.value());
    for (const wire::Variable& variable : node.appended())
        context.appended.emplace_back(variable.name(), variable.value());
    return context;
}

wire::Plan compile_dag(Dag dag, const DagOptions& options, Warnings& warnings) {
    WorkflowGraph graph{.final_node = dag.final_node, .max_running = std::move(dag.max_running)};
    std::vector<bool> has_parents(dag.nodes.size());
    if (dag.final_node) has_parents[*dag.final_node] = dag.nodes.size() > 1;
    const auto is_done = [&](TaskIndex node) { return dag.nodes[node].role == DagNode::Role::done; };
    for (const auto& [edge, location] : dag.edges) {
        has_parents[edge.child] = true;
        if (!is_done(edge.parent) && !is_done(edge.child)) graph.edges.push_back(edge);
    }
    NodeCompiler compiler{options, warnings};
    std::map<std::string, std::string> category_needs;
    graph.nodes.reserve(dag.nodes.size());
    for (; !dag.nodes.empty(); dag.nodes.pop_front()) {
        DagNode& node = dag.nodes.front();
        graph.nodes.push_back(with_location(
            node.location, [&] { return compiler.compile(node, has_parents[graph.nodes.size()]); }));
        if (!graph.max_running.contains(node.category)) continue;
        const std::string needs = graph.nodes.back().resources.SerializeAsString();
        if (category_needs.try_emplace(node.category, needs).first->second != needs)
            warnings.add(
                node.location,
                fmt::format(
                    "the nodes of the category {} differ, and each is given the most that any asks for",
                    quote(node.category)));
    }
    wire::Plan spec = compile_graph(std::move(graph));
    spec.set_resumes(true);
    for (const auto& [name, value] : dag.environment) {
        wire::Variable& variable = *spec.add_environment();
        variable.set_name(name);
        variable.set_value(value);
    }
    return spec;
}

}  // namespace htcgrid::workflow
