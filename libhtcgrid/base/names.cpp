#include "libhtcgrid/base/names.hpp"

#include <fmt/format.h>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid {

std::string_view to_string(TaskState state) {
    return name_of(state);
}

std::string_view to_string(Reason reason) {
    return name_of(reason);
}

void refuse_word(std::string_view word, std::span<const char* const> choices) {
    refuse("{} is not one of: {}", quote(word), fmt::join(choices, ", "));
}

Target parse_target(std::string_view text) {
    const std::size_t dot = text.find('.');
    const bool is_task = dot != std::string_view::npos;
    const auto job = to_integer<std::int64_t>(text.substr(0, dot));
    const auto index = is_task ? to_integer<TaskIndex>(text.substr(dot + 1)) : std::nullopt;
    if (!job || *job < 1 || (is_task && index.value_or(-1) < 0)) {
        refuse("{} is not a job or a task", quote(text), Remedy{"write it like 7 or 7.3"});
    }
    return {JobId{*job}, index};
}

std::string to_string(const Target& target) {
    if (!target.index) return std::to_string(number(target.job));
    return fmt::format("{}.{}", number(target.job), *target.index);
}

std::string describe(const Target& target) {
    return (target.index ? "task " : "job ") + to_string(target);
}

void fail_no_such(const Target& target) {
    if (!target.index) {
        fail(ErrorKind::not_found,
             "there is no {}: 'htcgrid list' shows your jobs, less those that were purged or have expired",
             describe(target));
    }
    fail(ErrorKind::not_found, "there is no {}: 'htcgrid status {} --tasks' shows that job's tasks",
         describe(target), number(target.job));
}

}  // namespace htcgrid
