#include "libhtcgrid/json/json_shape.hpp"

#include <algorithm>
#include <utility>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::api {
namespace {

/// Returns the position of the quote that ends the string which opens at `start`.
std::size_t end_of_string(std::string_view text, std::size_t start) {
    std::size_t at = start + 1;
    while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
    return at;
}

void check_values(std::int64_t count, std::int64_t limit, std::string_view what) {
    if (count <= limit) return;
    fail(ErrorKind::too_large, "the JSON has more {} than the limit of {}", what, with_commas(limit),
         Remedy{"split the job"});
}

std::int64_t depth_after(char letter, std::int64_t depth) {
    if (letter == ']' || letter == '}') return depth - 1;
    if (letter != '[' && letter != '{') return depth;
    if (depth == limits::request_depth)
        fail(ErrorKind::too_large, "the JSON is nested deeper than the limit of {}", limits::request_depth);
    return depth + 1;
}

/// The library would keep only the last of two fields with the same name.
class RepeatedFieldCheck {
public:
    /// Takes each character that is outside a string, with the latest string before it.
    void take(char letter, std::string_view last_string) {
        if (letter == '{') object_starts_.push_back(std::ssize(names_));
        if (object_starts_.empty()) return;
        if (letter == ':') names_.push_back(last_string);
        check_values(std::ssize(names_), limits::request_values, "values");
        if (letter == '}') end_object();
    }

private:
    void end_object() {
        const auto first = names_.begin() + object_starts_.back();
        std::sort(first, names_.end());
        if (const auto repeated = std::adjacent_find(first, names_.end()); repeated != names_.end())
            refuse("in the JSON, the field {} is given twice", quote(*repeated));
        names_.erase(first, names_.end());
        object_starts_.pop_back();
    }

    std::vector<std::string_view> names_;        ///< The fields so far of all the objects that are open.
    std::vector<std::ptrdiff_t> object_starts_;  ///< Where the fields of each begin in `names_`.
};

}  // namespace

std::vector<std::string_view> check_shape(std::string_view text, bool has_tasks) {
    std::vector<std::string_view> tasks;
    std::string_view last_string;
    std::size_t task_start = 0;  // It is 0 outside the list of tasks.
    std::int64_t depth = 0;
    std::int64_t values = 0;  // These are counted outside the tasks, and within the present task.
    std::int64_t values_before_task = 0;
    std::int64_t task_values = 0;
    RepeatedFieldCheck fields;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const char letter = text[at];
        if (letter == '"') {
            const std::size_t start = std::exchange(at, end_of_string(text, at));
            last_string = text.substr(start + 1, at - start - 1);
            continue;
        }
        if (task_start > 0 && depth == 2 && (letter == ',' || letter == ']')) {
            const std::string_view task = text.substr(task_start, at - task_start);
            if (letter == ',' || !tasks.empty() || !trim(task).empty()) tasks.push_back(task);
            task_values += std::exchange(values, values_before_task) - values_before_task;
            check_values(std::ssize(tasks), limits::tasks_with_edges, "tasks");
            check_values(task_values, limits::task_values, "values in its tasks");
            task_start = letter == ',' ? at + 1 : 0;
        }
        depth = depth_after(letter, depth);
        fields.take(letter, last_string);
        if (letter == ',' || letter == '[' || letter == '{')
            check_values(++values, limits::request_values, "values");
        if (has_tasks && letter == '[' && depth == 2 && last_string == "tasks") {
            has_tasks = false;
            task_start = at + 1;
            values_before_task = values;
        }
    }
    return tasks;
}

}  // namespace htcgrid::api
