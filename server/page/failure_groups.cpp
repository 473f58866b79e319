#include "server/page/failure_groups.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include <fmt/core.h>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid {
namespace {

constexpr std::size_t longest_message = 300;
constexpr std::size_t most_examples = 10;

bool speaks_of_failure(std::string_view line) {
    constexpr std::array words{"error",  "exception", "fatal",     "fail",
                               "cannot", "no such",   "not found", "denied"};
    const std::string text = lower_case(line);
    return !text.starts_with("at ") &&
           std::ranges::any_of(words, [&](const char* word) { return text.find(word) != std::string::npos; });
}

/// Replaces the value wherever it stands that no letter or digit adjoins it.
std::string without_value(std::string text, std::string_view value) {
    const auto is_in_word = [&](std::size_t at) {
        return at < text.size() && is_alphanumeric(std::string_view{text}.substr(at, 1), "");
    };
    for (std::size_t at = 0; !value.empty() && (at = text.find(value, at)) != std::string::npos; ++at) {
        if (!is_in_word(at - 1) && !is_in_word(at + value.size())) text.replace(at, value.size(), "*");
    }
    return text;
}

}  // namespace

std::string failure_message_in(std::string_view errors) {
    const std::string text = replace_all(errors, "\r", "\n");
    std::vector<std::string_view> lines;
    for (const std::string_view line : split(text, '\n')) {
        if (!trim(line).empty()) lines.push_back(trim(line));
    }
    if (lines.empty()) return "";
    const auto newest_first = std::views::reverse(lines);
    const auto telling = std::ranges::find_if(newest_first, speaks_of_failure);
    return std::string{(telling == newest_first.end() ? lines.back() : *telling).substr(0, longest_message)};
}

std::string failure_pattern(std::string_view message, const TaskStatus& task) {
    std::string text = without_value(std::string{message}, task.line.value_or(""));
    for (const ParameterValue& parameter : task.parameters) text = without_value(text, parameter.value);
    std::string pattern;
    for (const std::string_view word : split(text, ' '))
        pattern.append(word.find_first_of("0123456789/*") == std::string::npos ? word : "*").append(" ");
    return pattern;
}

void FailureGroups::add(const TaskStatus& task, const std::string& message) {
    FailureGroup kind{.reason = task.reason.value_or(Reason::exit), .message = message};
    if (kind.reason == Reason::exit) kind.exit_code = task.exit_code;
    if (kind.reason == Reason::signal) kind.signal = task.signal;
    const std::string cause =
        fmt::format("{} {} {}:", to_string(kind.reason), kind.exit_code.value_or(0), kind.signal.value_or(0));
    std::string key = message.empty() ? cause : cause + failure_pattern(message, task);
    if (entries_.size() >= most_groups && !entries_.contains(key)) {
        key = cause;
        kind.message.clear();
    }
    const auto [place, is_new] = entries_.try_emplace(key, Entry{.group = std::move(kind)});
    auto& [group, members] = place->second;
    if (is_new) group.id = sha256(key).substr(0, 12);
    ++group.tasks;
    ++size_;
    members.push_back(task.index);
    if (group.examples.size() == most_examples) return;
    group.examples.push_back(task.index);
    group.lines.push_back(task.line.value_or("").substr(0, longest_message));
}

std::vector<FailureGroup> FailureGroups::groups() const {
    std::vector<FailureGroup> groups;
    groups.reserve(entries_.size());
    for (const Entry& entry : std::views::values(entries_)) groups.push_back(entry.group);
    std::ranges::stable_sort(groups, std::greater{}, &FailureGroup::tasks);
    return groups;
}

std::vector<TaskIndex> FailureGroups::members_of(const std::string& id) const {
    for (const Entry& entry : std::views::values(entries_)) {
        if (entry.group.id != id) continue;
        std::vector<TaskIndex> members = entry.members;
        std::ranges::sort(members);
        return members;
    }
    return {};
}

}  // namespace htcgrid
