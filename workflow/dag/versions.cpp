#include "workflow/dag/versions.hpp"

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/model/node_version.hpp"
#include "libhtcgrid/model/spec_codec.hpp"
#include "workflow/condor/commands.hpp"
#include "workflow/condor/proc_digest.hpp"
#include "workflow/dag/compile.hpp"

namespace htcgrid::workflow {
namespace {

/// Every node stores these digests, so they are kept short.
std::string short_digest(FieldDigest& digest) {
    return digest.finish().substr(0, 16);
}

Environment environment_within(const Dag& dag, const Environment& outer) {
    Environment environment = dag.environment;
    environment.insert(outer.begin(), outer.end());
    return environment;
}

void add_graph(FieldDigest& digest, const Dag& dag) {
    digest.add(dag.environment).add(dag.final_node.value_or(-1)).add(std::ssize(dag.edges));
    for (const DagEdge& dag_edge : dag.edges) digest.add(dag_edge.edge.parent).add(dag_edge.edge.child);
    for (const DagNode& node : dag.nodes) digest.add(node.node.name()).add(static_cast<int>(node.role));
}

}  // namespace

struct NodeVersions::DigestBuilder {
    FieldDigest digest;
    bool is_complete = true;
};

void NodeVersions::add_file(const FoundSource& file, DigestBuilder& builder) {
    builder.digest.add(file.digest);
    builder.is_complete = builder.is_complete && !file.digest.empty();
    digests_[file.path] = file.digest;
    stamps_[file.path] = file.stamp;
}

void NodeVersions::add_jobs(const wire::Node& node, const Environment& environment, DigestBuilder& builder) {
    const wire::Node::Text& text = node.description();
    const SubmitDescription own = parse_description(text.text(), {text.file(), text.line()});
    const SubmitDescription& description =
        node.has_description() ? own : submit_files_.read(fs::path{node.directory()} / node.submit_file());
    EvaluationContext context = evaluation_context_of(node, environment, {});
    context.is_preview = true;
    EvaluationRecord record;
    Warnings ignored;
    for_each_job(description, context, submit_files_, record, ignored, [&](Macros& macros) {
        const wire::Proc proc = read_proc(macros, context.directory, request_of({}), ignored);
        add_proc(builder.digest, proc);
        // The job's own list of variables also has those that it inherits.
        for (const char* const name : {"environment", "env", "getenv"}) {
            const Macros::Definition* const definition = macros.find(name);
            builder.digest.add(definition == nullptr ? "" : macros.expand(definition->value));
        }
        for (const char* const name : {"environment2", "get_env"}) {
            if (const auto* const definition = macros.find(name))
                builder.digest.add(macros.expand(definition->value));
        }
        for (const FoundSource& file : sources_of(proc, environment, finder_)) add_file(file, builder);
        return true;
    });
    for (const auto& list : record.lists) add_file(finder_.file(list.first, list.first), builder);
    for (const SubmitDescription* const read : record.files) {
        if (!read->file.empty()) digests_[read->file] = finder_.file(read->file, read->file).digest;
    }
}

NodeVersions::NodeDigest NodeVersions::read_sub_dag(const wire::Node& node, const Environment& environment,
                                                    int depth) {
    const fs::path file = fs::path{node.directory()} / node.dag_file();
    // The entry is made first, so that a DAG that names itself finds it.
    const auto [entry, is_new] =
        sub_dags_.try_emplace(node.directory() + '\0' + node.dag_file(), NodeDigest{"", false});
    if (!is_new || depth >= limits::workflow_depth) return entry->second;
    Warnings ignored;
    const Dag dag = read_dag(file, node.directory(), ignored);
    digests_[file] = definition_of(dag);
    const Environment inner = environment_within(dag, environment);
    DigestBuilder builder;
    add_graph(builder.digest, dag);
    for (const DagNode& member : dag.nodes) {
        const NodeDigest node_digest = read_node(member.node, inner, depth + 1);
        builder.digest.add(node_digest.digest);
        builder.is_complete = builder.is_complete && node_digest.is_complete;
    }
    return entry->second = {builder.digest.finish(), builder.is_complete};
}

NodeVersions::NodeDigest NodeVersions::read_node(const wire::Node& node, const Environment& environment,
                                                 int depth) {
    DigestBuilder builder;
    builder.digest.add(node.directory()).add(node.has_pre_skip() ? std::to_string(node.pre_skip()) : "");
    for (const wire::Node::Script* const script : {&node.pre(), &node.post()}) {
        std::vector<std::string> words{script->words().begin(), script->words().end()};
        builder.digest.add(words);
        if (words.empty()) continue;
        words.front() = fs::path{node.directory()} / words.front();
        for (const FoundSource& file : without_system_programs(
                 finder_.in_command(words, node.directory(), search_path_in(environment))))
            add_file(file, builder);
    }
    try {
        if (node.has_submit_file() || node.has_description()) add_jobs(node, environment, builder);
        if (node.has_dag_file()) {
            const NodeDigest node_digest = read_sub_dag(node, environment, depth);
            builder.digest.add(node_digest.digest);
            builder.is_complete = builder.is_complete && node_digest.is_complete;
        }
    } catch (const Error&) {
        builder.is_complete = false;  // An earlier node may yet make the file, or mend it.
    }
    return {builder.digest.finish(), builder.is_complete};
}

std::string NodeVersions::of(const wire::Node& node, const Environment& environment) {
    stamps_.clear();
    const NodeDigest node_digest = read_node(node, environment, 0);
    FieldDigest digest;
    digest.add(node.context()).add(node_digest.digest);
    return node_digest.is_complete ? short_digest(digest) : incomplete_version_mark + short_digest(digest);
}

void NodeVersions::assign(Dag& dag, std::string_view context, const Environment& environment) {
    FieldDigest digest;
    const std::string own_context = short_digest(digest.add(context).add(dag.environment));
    const Environment inner = environment_within(dag, environment);
    for (DagNode& node : dag.nodes) {
        if (node.role == DagNode::Role::join) continue;
        node.node.set_context(own_context);
        node.node.set_version(of(node.node, inner));
        for (const auto& [path, stamp] : stamps_) node.stamps.push_back({path, stamp});
    }
}

std::vector<SourceFile> NodeVersions::sources() const {
    std::vector<SourceFile> files;
    for (const auto& [path, digest] : digests_) {
        if (!digest.empty()) files.push_back({path, digest});
    }
    return files;
}

std::string definition_of(const Dag& dag) {
    FieldDigest digest;
    add_graph(digest, dag);
    for (const DagNode& node : dag.nodes)
        digest.add(node.node.SerializeAsString())
            .add(encode(TaskSpec{.retries = node.retries, .exit_rules = node.exit_rules}));
    return digest.finish();
}

std::vector<std::string> keep_done_nodes(Dag& dag,
                                         const std::map<std::string, std::optional<std::string>>& done) {
    std::vector<bool> is_kept;
    for (const DagNode& node : dag.nodes) {
        const auto earlier = done.find(node.node.name());
        const std::string& version = node.node.version();
        is_kept.push_back(node.role != DagNode::Role::normal ||
                          (earlier != done.end() && earlier->second.value_or(version) == version));
    }
    std::vector<Edge> edges;
    for (const DagEdge& dag_edge : dag.edges) {
        if (dag.nodes[dag_edge.edge.child].role != DagNode::Role::done) edges.push_back(dag_edge.edge);
    }
    clear_descendants(is_kept, edges);
    std::vector<std::string> repeated;
    for (int position = 0; position < std::ssize(dag.nodes); ++position) {
        DagNode& node = dag.nodes[position];
        if (node.role != DagNode::Role::normal || position == dag.final_node) continue;
        if (is_kept[position]) {
            node.role = DagNode::Role::done;
        } else if (done.contains(node.node.name())) {
            repeated.push_back(node.node.name());
        }
    }
    return repeated;
}

}  // namespace htcgrid::workflow
