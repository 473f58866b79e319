#include "cli/submission/task_json.hpp"

#include <cmath>
#include <set>

#include <nlohmann/json.hpp>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/model/amounts.hpp"
#include "libhtcgrid/model/resource_text.hpp"

namespace htcgrid::cli {
namespace {

using Json = nlohmann::json;

void check_task_count(std::int64_t tasks) {
    if (tasks > limits::tasks_with_edges)
        fail(ErrorKind::too_large, "the limit is {} tasks in a list", with_commas(limits::tasks_with_edges),
             Remedy{"split the file"});
}

/// `first_line` is the number of the text's first line in its file. With `listed` the text is a list, and its
/// objects are moved there, since the parser would search the whole list after each of them.
Json parse_json(std::string_view text, const std::string& source, std::int64_t first_line,
                std::vector<Json>* listed = nullptr) {
    std::vector<std::set<std::string>> keys;
    const auto check = [&](int depth, Json::parse_event_t event, Json& value) {
        if (depth > limits::request_depth)
            refuse("it is nested deeper than the limit of {}", limits::request_depth);

        if (event == Json::parse_event_t::object_start) keys.emplace_back();
        if (event == Json::parse_event_t::object_end) keys.pop_back();
        if (event == Json::parse_event_t::key && !keys.back().insert(value.get<std::string>()).second)
            refuse("the field {} is given twice", quote(value.get<std::string>()));
        if (listed == nullptr || depth != 1 || event != Json::parse_event_t::object_end) return true;
        listed->push_back(std::move(value));
        check_task_count(std::ssize(*listed));
        return false;
    };
    try {
        return with_subject([&] { return fmt::format("{}:{}", source, first_line); },
                            [&] { return Json::parse(text, check); });
    } catch (const Json::parse_error& error) {
        const std::string_view before = text.substr(0, error.byte - 1);
        const std::string_view rest = split(text.substr(before.size()), '\n').front();
        const bool has_stray_comma =
            trim(before).ends_with(',') ? rest.starts_with('}') || rest.starts_with(']') : trim(rest) == ",";
        refuse("{}:{}: it is not valid JSON {}; {}", source, first_line + std::ranges::count(before, '\n'),
               rest.empty() ? "at its end" : "from " + quote(rest.substr(0, 30)) + " on",
               has_stray_comma ? "remove the last comma"
                               : R"(write each task on one line, as in {"command": ["echo", "hello"]})");
    } catch (const Json::exception&) {
        refuse("{}:{}: a number in it is too large", source, first_line);
    }
}

void check_field_names(const Json& task) {
    for (const auto& [mistake, meant] : {std::pair{"cwd", "directory"}, {"env", "environment"}}) {
        if (task.contains(mistake)) refuse("a task has no field '{}'", mistake, Remedy{"write '{}'", meant});
    }
    for (const char* const name : {"cpus", "memory", gpu_resource, "time", "nodes", "ranks", "mode"}) {
        if (task.contains(name))
            refuse(R"('{0}' belongs in 'resources', as in "resources": {{"{0}": ...}})", name);
    }
    if (task.contains("command") && task["command"].is_string())
        refuse(R"('command' is a list, as in ["echo", "hello"]; for a command in one string write 'shell')");
    if (task.contains("command") && task.contains("shell"))
        refuse("a task has 'command' or 'shell', and not both");
}

void read_units(Json& resources) {
    Json& memory = resources["memory"];
    if (memory.is_string()) {
        memory = parse_size(memory.get<std::string>());
    } else if (memory.is_number() && memory > 0 && memory < mebibyte) {
        refuse(R"(a memory of {0} is in bytes, which is too little: write a size such as "{0}M")",
               memory.dump());
    } else if (memory.is_number_float() && std::abs(memory.get<double>()) <= limits::node_memory) {
        memory = std::llround(memory.get<double>());
    }
    if (Json& time = resources["time"]; time.is_string())
        time = in_seconds(parse_duration(time.get<std::string>()));
}

/// Leaves the least of a range such as "2G..16G" among the resources, and gives the most a field of its own.
void split_ranges(Json& task) {
    for (const std::string name : {"memory", "time"}) {
        Json& value = task["resources"][name];
        if (!value.is_string() || value.get<std::string>().find("..") == std::string::npos) continue;
        const auto text = value.get<std::string>();
        TaskSpec range;
        read_resource(range, name, text);
        value = text.substr(0, text.find(".."));
        if (range.max_memory) task["max_memory"] = *range.max_memory;
        if (range.max_time) task["max_time"] = in_seconds(*range.max_time);
    }
}

TaskSpec read_task(Json task) {
    if (!task.is_object()) refuse(R"(a task is an object, as in {{"command": ["echo", "hello"]}})");
    check_field_names(task);
    if (task["container"].is_string()) task["container"] = Json{{"image", task["container"]}};
    if (task["resources"].is_object()) split_ranges(task);
    if (task["resources"].is_object()) read_units(task["resources"]);
    for (const char* const name : {"after", "inputs", "outputs", "source_paths"}) {
        if (task[name].is_string()) task[name] = Json::array({task[name]});
    }
    for (Json& input : task["inputs"]) {
        if (input.is_string()) input = Json{{"name", input}};
    }
    for (const char* const name : {"command", "environment"}) {
        for (Json& word : task[name]) {
            if (word.is_number_integer()) word = word.dump();
            if (word.is_number_float())
                refuse("in '{}', put the number {} in quotes, so that it keeps its digits", name,
                       word.dump());
        }
    }
    TaskSpec spec = api::parse_task(task.dump());
    if (to_integer<std::int64_t>(spec.name))
        refuse("the name {} would be taken for an index", quote(spec.name), Remedy{"add a letter"});
    return spec;
}

}  // namespace

std::vector<WrittenTask> parse_written_tasks(std::string_view text, const std::string& source) {
    std::vector<WrittenTask> tasks;
    const auto add = [&](Json json, const std::string& place) {
        check_task_count(std::ssize(tasks) + 1);
        TaskSpec spec = with_subject([&] { return place; }, [&] { return read_task(std::move(json)); });
        tasks.push_back({std::move(spec), place});
    };
    if (trim(text).starts_with('[')) {
        std::vector<Json> listed;
        if (!parse_json(text, source, 1, &listed).empty())
            refuse("{}: the list holds something that is not a task", source);
        for (Json& task : listed) add(std::move(task), fmt::format("{}: task {}", source, tasks.size() + 1));
        return tasks;
    }
    for (int number = 0; const std::string_view line : split(text, '\n')) {
        ++number;
        if (!trim(line).empty() && !trim(line).starts_with('#'))
            add(parse_json(line, source, number), fmt::format("{}:{}", source, number));
    }
    return tasks;
}

}  // namespace htcgrid::cli
