#include "workflow/dag/steps.hpp"

#include <algorithm>

#include "libhtcgrid/model/limits.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/model/validate.hpp"
#include "libhtcgrid/system/process.hpp"
#include "workflow/condor/cluster.hpp"
#include "workflow/condor/commands.hpp"

namespace htcgrid::workflow {
namespace {

constexpr std::array momentary{"cluster", "clusterid", "dagmanjobid", "retry", "dag_status", "failed_count"};

bool depends_on_the_moment(const Macros& macros) {
    return std::ranges::any_of(momentary,
                               [&](const char* name) { return macros.definitions().at(name).is_used; });
}

bool is_there(const fs::path& file) {
    return ::access(file.c_str(), F_OK) == 0;
}

class Surveyor {
public:
    Surveyor(const DagOptions& options, Warnings& warnings)
        : options_{options}, warnings_{warnings}, library_{options.directory} {}

    PlannedNode plan(DagNode& source, bool has_parents) {
        wire::Node& node = source.node;
        PlannedNode planned{node.name(), {}, options_.defaults, source.priority, source.category};
        planned.version = node.version();
        if (source.role != DagNode::Role::usual) return planned;
        planned.step = source.rules;
        if (!source.has_own_retries) planned.step.set_retries(options_.retries);
        *node.mutable_defaults() = options_.defaults;
        node.set_site(options_.site);
        if (!options_.site.empty()) planned.share = share_of({});
        place_ = &source.place;
        may_come_later_ = has_parents;
        check_scripts(node);
        may_come_later_ = has_parents || node.has_pre();
        if (node.has_dag_file()) check_sub_dag(node);
        if (node.has_submit_file() || node.has_description()) survey(node, planned);
        if (!planned.step.has_shortcut()) planned.step.clear_sources();
        if (node.work_case() != wire::Node::WORK_NOT_SET || node.has_pre() || node.has_post())
            planned.step.set_node(node.SerializeAsString());
        return planned;
    }

private:
    [[nodiscard]] std::string shown(const fs::path& file) const {
        const fs::path near = file.lexically_normal().lexically_proximate(options_.directory);
        return quote(near.native().starts_with("../..") ? file.native() : near.native());
    }

    void note_missing(const fs::path& file, const Place& place, bool is_worth_a_warning) const {
        if (options_.allows_missing) return;
        const bool is_on_path =
            is_worth_a_warning && find_program(file.filename().native(), default_search_path);
        if (!may_come_later_)
            refuse_at(place, "there is no file {}{}", shown(file),
                      is_on_path ? "; the PATH is not searched, so give the program's full path" : "");
        if (is_worth_a_warning) warnings_.add(place, fmt::format("there is no file {} yet", shown(file)));
    }

    void check_scripts(const wire::Node& node) {
        if (!options_.checks_programs) return;
        for (const wire::Node::Script* const script : {&node.pre(), &node.post()}) {
            if (!script->words().empty() && !is_there(fs::path{node.directory()} / script->words(0)))
                note_missing(fs::path{node.directory()} / script->words(0), *place_, true);
            may_come_later_ = may_come_later_ || node.has_pre();  // The PRE script may make the POST script.
        }
    }

    void check_sub_dag(const wire::Node& node) {
        const fs::path file = fs::path{node.directory()} / node.dag_file();
        if (!is_there(file)) return note_missing(file, *place_, false);
        if (options_.depth >= limits::workflow_depth)
            refuse("sub-DAGs are nested deeper than the limit of {}: does one name itself?",
                   limits::workflow_depth);
        if (!checked_dags_.insert(file).second) return;
        DagOptions inner = options_;
        inner.directory = node.directory();
        inner.checks_programs = inner.checks_programs && !may_come_later_;
        inner.allows_missing = inner.allows_missing || may_come_later_;
        ++inner.depth;
        static_cast<void>(plan_dag(read_dag(file, inner.directory, warnings_), inner, warnings_));
    }

    /// Null if its file is yet to be made.
    const Description* description_of(const wire::Node& node) {
        if (node.has_description()) {
            const wire::Node::Text& text = node.description();
            const auto [entry, is_new] = inline_descriptions_.try_emplace({text.file(), text.line()});
            if (is_new) entry->second = parse_description(text.text(), entry->first);
            return &entry->second;
        }
        const fs::path file = fs::path{node.directory()} / node.submit_file();
        if (is_there(file)) return &library_.read(file);
        if (node.has_pre() || options_.allows_missing) return nullptr;
        refuse("there is no file {}{}", shown(file),
               may_come_later_ ? "; if an earlier node makes it, add --allow-missing" : "");
    }

    void survey(const wire::Node& node, PlannedNode& planned) {
        const Description* const description = description_of(node);
        if (description == nullptr) return;
        Setting setting = setting_of(node, options_.environment, {});
        setting.is_survey = true;
        Findings findings;
        wire::Proc proc;
        int jobs = 0;
        bool is_settled = true;
        for_each_job(*description, setting, library_, findings, [&](Macros& macros) {
            if (++jobs > 1) return false;
            proc = read_proc(macros, setting.directory, options_.defaults, warnings_);
            is_settled = !depends_on_the_moment(macros);
            if (surveyed_.insert(description).second) warn_of_unused(macros, warnings_);
            return true;
        });
        if (options_.checks_programs) {
            for (const auto& [file, place] : findings.lists) {
                if (!is_there(file)) note_missing(file, place, false);
            }
        }
        planned.travels = !proc.site().empty();
        if (planned.travels) planned.share = share_of({});
        if (findings.is_open_ended || jobs == 0) return;
        if (options_.checks_programs && is_settled) check_files(proc, node);
        if (jobs > 1) return;
        if (!planned.travels) planned.share = proc.share();
        if (planned.priority == 0) planned.priority = proc.priority();
        if (!is_settled || !is_plain(proc) || node.has_pre() || node.has_post()) return;
        *planned.step.mutable_shortcut() = std::move(*proc.mutable_program());
        for (const Description* const read : findings.files) {
            if (read->file.empty()) continue;
            wire::Variable& source = *planned.step.add_sources();
            source.set_name(read->file);
            source.set_value(read->stamp);
        }
    }

    /// A later node's input is usually an earlier one's output, but its program seldom is.
    void check_files(const wire::Proc& proc, const wire::Node& node) const {
        for (const fs::path& file : missing_files(proc))
            note_missing(file, *place_, file == proc.program().arguments(0) && !node.has_pre());
    }

    const DagOptions& options_;
    Warnings& warnings_;
    Library library_;
    std::map<Place, Description> inline_descriptions_;
    std::set<const Description*> surveyed_;
    std::set<fs::path> checked_dags_;

    // Of the node in hand.
    const Place* place_ = nullptr;
    bool may_come_later_ = false;  // Something runs before it, and may make a file that it needs.
};

}  // namespace

Setting setting_of(const wire::Node& node, const Environment& environment, const Moment& moment) {
    Setting setting{node.directory(), environment, {{"job", node.name()}, {"dag_node_name", node.name()}}};
    const std::array<std::int64_t, momentary.size()> values{moment.cluster,    moment.cluster,
                                                            moment.workflow,   moment.retry,
                                                            moment.dag_status, moment.failed_count};
    for (std::size_t i = 0; i < values.size(); ++i)
        setting.prepended.emplace_back(momentary.at(i), std::to_string(values.at(i)));
    if (!node.site().empty()) setting.prepended.emplace_back("htcgrid_site", node.site());
    for (const wire::Variable& variable : node.prepended())
        setting.prepended.emplace_back(variable.name(), variable.value());
    for (const wire::Variable& variable : node.appended())
        setting.appended.emplace_back(variable.name(), variable.value());
    return setting;
}

wire::Plan plan_dag(Dag dag, const DagOptions& options, Warnings& warnings) {
    Outline outline{.final_node = dag.final_node, .most_running = std::move(dag.most_running)};
    std::vector<bool> has_parents(dag.nodes.size());
    if (dag.final_node) has_parents[*dag.final_node] = dag.nodes.size() > 1;
    const auto is_done = [&](TaskIndex node) { return dag.nodes[node].role == DagNode::Role::done; };
    for (const auto& [edge, place] : dag.edges) {
        has_parents[edge.child] = true;
        if (!is_done(edge.parent) && !is_done(edge.child)) outline.edges.push_back(edge);
    }
    Surveyor surveyor{options, warnings};
    std::map<std::string, std::string> category_needs;
    outline.nodes.reserve(dag.nodes.size());
    for (; !dag.nodes.empty(); dag.nodes.pop_front()) {
        DagNode& node = dag.nodes.front();
        outline.nodes.push_back(
            at(node.place, [&] { return surveyor.plan(node, has_parents[outline.nodes.size()]); }));
        if (!outline.most_running.contains(node.category)) continue;
        const std::string needs = outline.nodes.back().share.SerializeAsString();
        if (category_needs.try_emplace(node.category, needs).first->second != needs)
            warnings.add(
                node.place,
                fmt::format(
                    "the nodes of the category {} differ, and each is given the most that any asks for",
                    quote(node.category)));
    }
    wire::Plan plan = arrange(std::move(outline));
    plan.set_resumes(true);
    for (const auto& [name, value] : dag.environment) {
        wire::Variable& variable = *plan.add_environment();
        variable.set_name(name);
        variable.set_value(value);
    }
    return plan;
}

}  // namespace htcgrid::workflow
