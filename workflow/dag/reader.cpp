// A file is read in two passes, since a command may name a node before the line that defines it.
#include <algorithm>
#include <array>
#include <limits>
#include <span>
#include <unordered_map>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "workflow/condor/job_environment.hpp"
#include "workflow/dag/config_file.hpp"
#include "workflow/dag/node_commands.hpp"
#include "workflow/dag/script_macros.hpp"

namespace htcgrid::workflow {
namespace {

constexpr auto without_effect = std::to_array<std::string_view>(
    {"dot", "jobstate_log", "node_status_file", "save_point_file", "set_job_attr"});
constexpr auto not_honoured = std::to_array<std::string_view>(
    {"connect", "pin_in", "pin_out", "provisioner", "reject", "service", "tolerance", "weak"});

std::string upper_case(std::string text) {
    std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::toupper(letter); });
    return text;
}

/// The state that is common to all the scopes of one workflow.
struct ParseState {
    Dag& dag;
    const fs::path& base;
    Warnings& warnings;
    std::int64_t files = 0;
    std::int64_t bytes = 0;
};

/// The nodes that a name stands for.
struct NamedNodes {
    std::vector<int> first;  // These are meant where the name is a child.
    std::vector<int> last;   // These are meant where the name is a parent.
    bool is_splice = false;
};

/// The top file or one splice, with the files that it includes.
class Scope {
public:
    Scope(ParseState& state, fs::path directory, std::string prefix, int depth)
        : state_{state},
          dag_{state.dag},
          directory_{std::move(directory)},
          prefix_{std::move(prefix)},
          depth_{depth} {}

    void read(const fs::path& file, int includes = 0) {
        if (depth_ + includes > limits::workflow_depth)
            refuse("files are nested deeper than the limit of {}: does one name itself?",
                   limits::workflow_depth);
        const std::string text = read_plain_text(file);
        state_.bytes += std::ssize(text);
        if (++state_.files > limits::tasks_with_edges || state_.bytes > 2 * limits::workflow_file_bytes)
            fail(ErrorKind::too_large, "the splices and includes add up to more than one workflow can hold");
        const std::string name = file.lexically_normal().lexically_proximate(state_.base);
        for (LineReader lines{text}; auto line = lines.next();) {
            const SourceLocation location{name, line->number};
            with_location(location, [&] {
                if (!define(WordReader{line->text}, location, lines, includes))
                    second_pass_.emplace_back(std::move(line->text), location);
            });
        }
    }

    void finish() {
        for (const int node : own_nodes_) {
            wire::Node& work = dag_.nodes[node].node;
            if (!work.has_submit_file()) continue;
            if (const auto named = descriptions_.find(work.submit_file()); named != descriptions_.end())
                *work.mutable_description() = named->second;
        }
        for (const auto& command : second_pass_)
            with_location(command.second, [&] { execute(WordReader{command.first}, command.second); });
        second_pass_.clear();
    }

    /// Names in a rescue file reach into splices.
    void read_rescue(const fs::path& file) {
        std::set<std::string> done;
        const std::string text = read_plain_text(file);
        for (LineReader lines{text}; const auto line = lines.next();) {
            if (WordReader words{line->text}; words.take("done")) done.emplace(words.rest());
        }
        mark_done(dag_, done);
        state_.warnings.add(
            {file.lexically_proximate(state_.base)},
            fmt::format("DAGMan has left this rescue file, so its {} will not run; delete it to start over",
                        count_of(std::ssize(done), "DONE node")));
    }

private:
    /// Returns false if the command belongs to the second pass.
    bool define(WordReader words, const SourceLocation& location, LineReader& lines, int includes) {
        if (words.take("job") || words.take("node")) {
            add_node(words, location, &lines);
        } else if (words.take("final")) {
            if (dag_.final_node || depth_ > 0) refuse("a workflow has one FINAL node, and a splice has none");
            dag_.final_node = add_node(words, location, &lines);
        } else if (words.take("subdag")) {
            if (!words.take("external")) refuse("SUBDAG is followed by EXTERNAL");
            add_node(words, location, nullptr);
        } else if (words.take("splice")) {
            add_splice(words);
        } else if (words.take("include")) {
            read(directory_ / words.next("a file"), includes + 1);
        } else if (words.take("submit-description") || words.take("submit_description")) {
            const std::string name = words.next("a name");
            const auto text = inline_text(words.next("{"), location, lines);
            if (!text) refuse("SUBMIT-DESCRIPTION takes a name, and then {{");
            descriptions_[name] = *text;
        } else {
            return false;
        }
        words.finish();
        return true;
    }

    static std::optional<wire::Node::Text> inline_text(const std::string& opening,
                                                       const SourceLocation& location, LineReader& lines) {
        if (opening != "{" && !opening.starts_with("@=")) return std::nullopt;
        wire::Node::Text text;
        text.set_file(location.file);
        text.set_line(location.line + 1);
        text.set_text(lines.block_until(opening == "{" ? "}" : "@" + opening.substr(2)));
        return text;
    }

    NamedNodes& define_name(const std::string& name) {
        const std::string lowered = lower_case(name);
        if (name.empty() || name.find('+') != std::string::npos || lowered == "parent" ||
            lowered == "child" || lowered == "all_nodes")
            refuse("{} cannot be a name: it holds a +, or is a keyword", quote(name));
        const auto [entry, is_new] = names_.try_emplace(name);
        if (!is_new) refuse("there is a node or a splice {} already", quote(name));
        return entry->second;
    }

    /// If `lines` is null, the node is a sub-DAG.
    int add_node(WordReader& words, const SourceLocation& location, LineReader* lines) {
        if (std::ssize(dag_.nodes) >= limits::tasks_with_edges)
            fail(ErrorKind::too_large, "the limit is {} nodes in one workflow",
                 with_commas(limits::tasks_with_edges), Remedy{"split it into sub-DAGs"});
        const auto position = static_cast<int>(dag_.nodes.size());
        const std::string name = words.next("a node's name");
        define_name(name) = {{position}, {position}};
        own_nodes_.push_back(position);
        DagNode& added = dag_.nodes.emplace_back(DagNode{.location = location});
        wire::Node& node = added.node;
        node.set_name(prefix_ + name);
        node.set_directory(directory_);
        const std::string file = words.next("a file");
        if (lines == nullptr) {
            node.set_dag_file(file);
        } else if (const auto text = inline_text(file, location, *lines)) {
            *node.mutable_description() = *text;
            if (words.empty()) words = WordReader{lines->after_block()};
        } else {
            node.set_submit_file(file);
        }
        for (;;) {
            if (words.take("dir")) {
                node.set_directory(directory_ / words.next("a directory"));
            } else if (words.take("noop")) {
                node.clear_work();
            } else if (words.take("done")) {
                added.role = DagNode::Role::done;
            } else {
                return position;
            }
        }
    }

    void add_splice(WordReader& words) {
        const std::string name = words.next("a splice's name");
        const std::string file = words.next("a file");
        const fs::path directory = words.take("dir") ? directory_ / words.next("a directory") : directory_;
        NamedNodes& named_nodes = define_name(name);
        const auto first = static_cast<int>(dag_.nodes.size());
        const std::size_t first_edge = dag_.edges.size();
        Scope splice{state_, directory, prefix_ + name + "+", depth_ + 1};
        splice.read(directory / file);
        splice.finish();
        std::vector<bool> has_parent(dag_.nodes.size() - first);
        std::vector<bool> has_child(has_parent.size());
        for (const auto& [edge, location] : std::span{dag_.edges}.subspan(first_edge))
            has_parent[edge.child - first] = has_child[edge.parent - first] = true;
        if (has_parent.empty()) refuse("{} has no nodes", quote(file));
        named_nodes.is_splice = true;
        for (int node = first; node < std::ssize(dag_.nodes); ++node) {
            if (!has_parent[node - first]) named_nodes.first.push_back(node);
            if (!has_child[node - first]) named_nodes.last.push_back(node);
        }
    }

    const NamedNodes& find(const std::string& name) const {
        if (const auto found = names_.find(name); found != names_.end()) return found->second;
        for (const auto& entry : names_) {
            if (lower_case(entry.first) == lower_case(name))
                refuse("there is no node {}, but there is {}: letter case counts in a name", quote(name),
                       quote(entry.first));
        }
        refuse("there is no node {}", quote(name), Remedy{"add a JOB line for it"});
    }

    void add_edges(WordReader& words, const SourceLocation& location) {
        std::vector<int> parents;
        std::vector<int> children;
        for (std::vector<int>* side = &parents; !words.empty() && !words.rest().starts_with('#');) {
            if (side == &parents && words.take("child")) side = &children;
            const NamedNodes& named_nodes = find(words.next("a child"));
            if (named_nodes.first.front() == dag_.final_node)
                refuse("a FINAL node has no parents and no children");
            const std::vector<int>& nodes = side == &parents ? named_nodes.last : named_nodes.first;
            side->insert(side->end(), nodes.begin(), nodes.end());
            if (std::ssize(*side) > limits::edges)
                fail(ErrorKind::too_large, "the limit is {} edges", with_commas(limits::edges));
        }
        if (parents.empty() || children.empty()) refuse("the form is PARENT NODE... CHILD NODE...");
        connect(dag_, std::move(parents), std::move(children), location);
    }

    void apply(const NodeCommand& command) {
        if (lower_case(command.node) == "all_nodes") {
            for (const int node : own_nodes_) {
                if (node != dag_.final_node) command.apply(dag_.nodes[node]);
            }
            return;
        }
        const NamedNodes& named_nodes = find(command.node);
        if (named_nodes.is_splice)
            refuse("{} is a splice, and this command takes a node", quote(command.node));
        command.apply(dag_.nodes[named_nodes.first.front()]);
    }

    void execute(WordReader words, const SourceLocation& location) {
        const std::string keyword = replace_all(lower_case(words.next("a command")), "-", "_");
        if (const auto command = parse_node_command(keyword, words, prefix_, location, state_.warnings)) {
            apply(*command);
        } else if (keyword == "parent") {
            add_edges(words, location);
        } else if (keyword == "maxjobs") {
            const std::string category = category_name(prefix_, words.next("a category"));
            dag_.max_running[category] =
                words.number("the number of nodes", 1, std::numeric_limits<int>::max());
        } else if (keyword == "env") {
            // ENV GET needs no action, since the job already has all the submitter's variables.
            if (words.take("get")) return;
            if (!words.take("set")) refuse("ENV is followed by GET or SET");
            for (const auto& [name, value] : parse_environment(std::string{words.rest()}))
                dag_.environment[std::string{trim(name)}] = value;
            return;
        } else if (keyword == "config") {
            const fs::path file = directory_ / words.next("a file");
            if (::access(file.c_str(), F_OK) == 0)
                check_dagman_settings(read_plain_text(file), file.lexically_proximate(state_.base));
            state_.warnings.add(location, "CONFIG has no effect here");
        } else if (std::ranges::count(without_effect, keyword) > 0) {
            return state_.warnings.add(location, upper_case(keyword) + " has no effect here");
        } else if (std::ranges::count(not_honoured, keyword) > 0) {
            refuse("{} cannot be honoured", upper_case(keyword),
                   Remedy{"run this workflow with DAGMan, through htcgrid-gahp"});
        } else {
            refuse("DAGMan has no command {}", quote(upper_case(keyword)));
        }
        words.finish();
    }

    ParseState& state_;
    Dag& dag_;
    fs::path directory_;
    std::string prefix_;
    int depth_;
    std::unordered_map<std::string, NamedNodes> names_;
    std::vector<int> own_nodes_;
    std::map<std::string, wire::Node::Text> descriptions_;
    std::vector<std::pair<std::string, SourceLocation>> second_pass_;
};

std::optional<fs::path> newest_rescue_file(const fs::path& file) {
    std::optional<fs::path> newest;
    for (int number = 1;; ++number) {
        const fs::path path = fmt::format("{}.rescue{:03}", file.native(), number);
        if (::access(path.c_str(), F_OK) != 0) return newest;
        newest = path;
    }
}

}  // namespace

Dag read_dag(const fs::path& file, const fs::path& directory, Warnings& warnings) {
    Dag dag;
    ParseState state{dag, directory, warnings};
    Scope top{state, directory, "", 0};
    top.read(file);
    top.finish();
    if (const auto rescue = newest_rescue_file(file)) top.read_rescue(*rescue);
    if (dag.nodes.empty())
        refuse_at({file.lexically_proximate(directory)}, "it has no JOB line, so there is nothing to run");
    check_graph(dag);
    const std::int64_t count = size_of(dag).nodes;
    for (DagNode& node : dag.nodes) fill_in_node_count(node.node, count);
    return dag;
}

}  // namespace htcgrid::workflow
