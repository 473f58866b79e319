#include "server/page/grouped_graph.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <set>
#include <unordered_map>

#include "libhtcgrid/model/graph.hpp"
#include "libhtcgrid/model/states.hpp"

namespace htcgrid {
namespace {

// Past these limits a drawing takes long to lay out, and is a tangle.
constexpr int most_boxes = 60;
constexpr std::size_t most_arrows = 250;
constexpr int most_boxes_in_column = 10;
/// If no grouping by name is small enough, the tasks are put into this many bands by their depth.
constexpr int depth_bands = 8;

/// Returns the length of the longest path to each node. A node on a cycle keeps the depth 0.
std::vector<int> depths_of(std::size_t nodes, std::span<const Edge> edges) {
    std::vector<std::vector<TaskIndex>> children(nodes);
    for (const auto& [parent, child] : edges) children[parent].push_back(child);
    std::vector<int> depths(nodes);
    for (const TaskIndex node : topological_order(edges)) {
        for (const TaskIndex child : children[node])
            depths[child] = std::max(depths[child], depths[node] + 1);
    }
    return depths;
}

/// Both "align_12" and "align_7" have the stem "align_*".
std::string stem_of(std::string_view name) {
    std::string stem;
    for (const char letter : name) {
        const bool is_digit = letter >= '0' && letter <= '9';
        if (!is_digit || !stem.ends_with('*')) stem += is_digit ? '*' : letter;
    }
    return stem;
}

struct Assignment {
    std::vector<int> group_of;
    int groups = 0;
    std::vector<Edge> edges;
};

/// It stops early, with too many groups, once it is clear that the result would be of no use.
Assignment assign_by(std::size_t nodes, std::span<const Edge> edges,
                     const std::function<std::string(std::size_t)>& key_of) {
    Assignment result;
    std::unordered_map<std::string, int> numbers;
    for (std::size_t node = 0; node < nodes; ++node) {
        result.group_of.push_back(numbers.try_emplace(key_of(node), result.groups).first->second);
        result.groups = static_cast<int>(numbers.size());
        if (result.groups > most_boxes) return result;
    }
    std::set<std::pair<int, int>> seen;
    for (const auto& [parent, child] : edges) {
        const int from = result.group_of[parent];
        const int to = result.group_of[child];
        if (from != to && seen.emplace(from, to).second) result.edges.push_back({from, to});
    }
    return result;
}

bool is_easy_to_read(const Assignment& assignment) {
    if (assignment.groups > most_boxes || assignment.edges.size() > most_arrows) return false;
    const std::vector<int> depths = depths_of(assignment.groups, assignment.edges);
    return std::ranges::all_of(
        depths, [&](int depth) { return std::ranges::count(depths, depth) <= most_boxes_in_column; });
}

Assignment choose_assignment(std::span<const std::string> stems, std::span<const Edge> edges) {
    const std::vector<int> depths = depths_of(stems.size(), edges);
    const std::array<std::function<std::string(std::size_t)>, 3> finest_first{
        [](std::size_t node) { return std::to_string(node); },
        [&](std::size_t node) { return std::to_string(depths[node]) + " " + stems[node]; },
        [&](std::size_t node) { return stems[node]; }};
    for (const auto& key_of : finest_first) {
        if (Assignment assignment = assign_by(stems.size(), edges, key_of); is_easy_to_read(assignment))
            return assignment;
    }
    const int band = std::ranges::max(depths) / depth_bands + 1;
    return assign_by(stems.size(), edges,
                     [&](std::size_t node) { return std::to_string(depths[node] / band); });
}

/// Names a group by its tasks' stem, or by their common prefix if their stems differ.
std::string name_of_group(std::span<const std::size_t> members, std::span<const std::string> names,
                          std::span<const std::string> stems) {
    const std::string& first_name = names[members.front()];
    if (members.size() == 1) return first_name;
    const auto [lowest, highest] =
        std::ranges::minmax(members, {}, [&](std::size_t node) -> const std::string& { return stems[node]; });
    if (stems[lowest] == stems[highest]) return stems[lowest];
    std::string prefix{stems[lowest].begin(), std::ranges::mismatch(stems[lowest], stems[highest]).in1};
    if (prefix.size() <= 2) return first_name + ", ...";
    return prefix.ends_with('*') ? prefix : prefix + "*";
}

}  // namespace

GraphGrouping::GraphGrouping(std::span<const std::string> names, std::span<const Edge> edges) {
    if (names.empty()) return;
    std::vector<std::string> stems;
    std::ranges::transform(names, std::back_inserter(stems), stem_of);
    Assignment assignment = choose_assignment(stems, edges);
    group_of_ = std::move(assignment.group_of);
    edges_ = std::move(assignment.edges);
    std::vector<std::vector<std::size_t>> members(assignment.groups);
    for (std::size_t node = 0; node < names.size(); ++node) members[group_of_[node]].push_back(node);
    for (const auto& of_group : members) names_.push_back(name_of_group(of_group, names, stems));
}

GroupedGraph GraphGrouping::with_states(std::span<const TaskIndex> indices,
                                        std::span<const TaskState> states) const {
    struct InState {
        std::int64_t tasks = 0;
        TaskIndex first = 0;
    };
    std::vector<std::array<InState, every_state.size()>> sums(names_.size());
    for (std::size_t node = 0; node < group_of_.size(); ++node) {
        InState& sum = sums[group_of_[node]][static_cast<std::size_t>(states[node])];
        if (sum.tasks++ == 0) sum.first = indices[node];
    }
    GroupedGraph graph{.edges = edges_};
    for (std::size_t number = 0; number < names_.size(); ++number) {
        GraphGroup& group = graph.groups.emplace_back(GraphGroup{names_[number]});
        using enum TaskState;
        // The state that most needs attention comes last.
        for (const TaskState state : {done, cancelled, waiting, held, ready, running, failed}) {
            const InState& sum = sums[number][static_cast<std::size_t>(state)];
            count_in(group.counts, state) = sum.tasks;
            if (sum.tasks > 0) std::tie(group.state, group.example) = std::pair{state, sum.first};
        }
    }
    return graph;
}

}  // namespace htcgrid
