#include "workflow/batch/directives.hpp"

#include <span>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/indices.hpp"

namespace htcgrid::workflow {
namespace {

/// Parses a job or task id such as 12, 12_3, 12[3], 12[] or 12.server.
Target target_in(std::string_view text) {
    const std::size_t end = text.find_first_of("_[.");
    const auto job = to_integer<std::int64_t>(text.substr(0, end));
    if (!job)
        refuse("{} is not the id of a job; a shell's variables mean nothing in a directive", quote(text));
    if (end == std::string_view::npos || text[end] == '.') return {JobId{*job}};
    const std::string_view rest = text.substr(end + 1);
    return {JobId{*job}, to_integer<TaskIndex>(rest.substr(0, rest.find(']')))};
}

}  // namespace

const std::string& Directive::value() const {
    if (values.empty() || values.front().empty()) refuse("it needs a value");
    if (values.size() > 1) refuse("it takes one value, and {} is a second", quote(values[1]));
    return values.front();
}

int positive_count(std::string_view text) {
    const int count = to_integer<int>(text).value_or(0);
    if (count < 1 || count > limits::nodes)
        refuse("{} is not a whole number from 1 to {}", quote(text), with_commas(limits::nodes));
    return count;
}

Duration clock_time(std::string_view text) {
    const std::vector<std::string_view> fields = split(text, ':');
    std::chrono::seconds time{};
    for (const std::string_view field : fields) {
        const auto value = field.empty() ? 0 : to_integer<int>(field);
        if (!value || *value < 0 || fields.size() > 3)
            refuse("{} is not a time such as 01:30:00", quote(text));
        time = time * 60 + std::chrono::seconds{*value};
    }
    return time;
}

std::int64_t amount_of_memory(std::string_view text, std::string_view unit) {
    const bool is_bare = text.find_first_not_of("0123456789") == std::string_view::npos;
    return parse_size(fmt::format("{}{}", text, is_bare ? unit : ""));
}

void read_array(std::string_view text, JobDescription& job) {
    ArraySpec spec = parse_array(text);
    job.array = std::move(spec.ranges);
    if (spec.max_running) job.max_running = spec.max_running;
}

void read_dependencies(std::string_view text, BatchScript& script) {
    if (text.find('?') != std::string_view::npos) refuse("a choice between dependencies cannot be honoured");
    for (const std::string& entry : comma_list(text)) {
        const std::vector<std::string_view> fields = split(entry, ':');
        const std::string kind = replace_all(lower_case(fields.front()), "array", "");
        if (kind == "singleton") {
            script.after_names.emplace_back();
            continue;
        }
        if (kind != "afterok" && kind != "afterany")
            refuse("{} cannot be honoured: only afterok, afterany and singleton can", quote(fields.front()));
        if (fields.size() == 1) refuse("{} names no job", quote(entry));
        for (const std::string_view id : std::span{fields}.subspan(1))
            (kind == "afterok" ? script.job.after : script.job.after_any).push_back(target_in(id));
    }
}

std::pair<std::string, std::string> name_and_value(std::string_view text) {
    const std::size_t equals = text.find('=');
    return {lower_case(text.substr(0, equals)),
            equals == std::string_view::npos ? "" : std::string{text.substr(equals + 1)}};
}

}  // namespace htcgrid::workflow
