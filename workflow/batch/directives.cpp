#include "workflow/batch/directives.hpp"

#include <algorithm>

#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/model/indices.hpp"
#include "libhtcgrid/model/interpreters.hpp"
#include "workflow/batch/slurm_names.hpp"

namespace htcgrid::workflow {
namespace {

/// Parses a job or task id such as 12, 12_3, 12_*, 12[3], 12[] or 12.server.
Target target_in(std::string_view text) {
    const std::string_view id = split(text, '.').front();
    const std::size_t end = id.find_first_of("_[");
    std::string_view index = end == std::string_view::npos ? "" : id.substr(end + 1);
    if (index.ends_with(']')) index.remove_suffix(1);
    const auto job = to_integer<std::int64_t>(id.substr(0, end));
    if (!job && text.find('$') != std::string_view::npos)
        refuse("{} is not the id of a job; shell variables are not expanded in a directive", quote(text));
    const bool is_whole_job = index.empty() || index == "*";
    if (!job || (!is_whole_job && !to_integer<TaskIndex>(index)))
        refuse("{} is not the id of a job", quote(text));
    return is_whole_job ? target_of_slurm_id(*job) : Target{JobId{*job}, to_integer<TaskIndex>(index)};
}

/// Returns the pattern that matches just this name.
std::string literal_pattern(std::string_view name) {
    std::string pattern;
    for (const char letter : name) pattern += {'\\', letter};
    return pattern;
}

void add_dependency(std::string_view kind, const Target& parent, JobDescription& job) {
    if (is_listed(kind, "afterany afterburstbuffer")) return job.after_any.push_back(parent);
    if (kind == "afternotok") return job.after_failure.push_back(parent);
    if (kind == "aftercorr" && !parent.index && !job.array.empty())
        return job.after_each.push_back(parent.job);
    job.after.push_back(parent);
}

/// Slurm lets the ranges of an array overlap.
std::vector<IndexRange> without_repeats(std::span<const IndexRange> ranges) {
    std::vector<TaskIndex> indices;
    for (const IndexRange& range : ranges) {
        for (std::int64_t position = 0; position < size_of(range); ++position)
            indices.push_back(index_at(range, position));
    }
    std::ranges::sort(indices);
    std::vector<IndexRange> merged;
    for (const TaskIndex index : indices) {
        if (merged.empty() || index - 1 > merged.back().last) merged.push_back(only(index));
        merged.back().last = index;
    }
    return merged;
}

}  // namespace

std::vector<std::string> directive_words(std::string_view text, Dialect dialect) {
    const bool is_slurm = dialect == Dialect::slurm;
    std::vector<std::string> words;
    char open_quote = 0;
    bool is_within_word = false;
    bool is_escaped = false;
    for (const char letter : text) {
        if (std::exchange(is_escaped, false)) {
            words.back() += letter;
            continue;
        }
        if (open_quote == 0 && (letter == ' ' || letter == '\t')) {
            is_within_word = false;
            continue;
        }
        if (letter == '#' && open_quote == 0 && (is_slurm || !is_within_word)) break;
        if (!std::exchange(is_within_word, true)) words.emplace_back();
        if (letter == '\\' && is_slurm) {
            is_escaped = true;
        } else if (open_quote == 0 ? letter == '"' || letter == '\'' : letter == open_quote) {
            open_quote = open_quote == 0 ? letter : '\0';
        } else {
            words.back() += letter;
        }
    }
    if (open_quote != 0) refuse("a quote is never closed");
    return words;
}

void refuse_option(std::string_view remedy) {
    refuse("it cannot be honoured: {}", remedy);
}

void warn_of_no_effect(const SourceLocation& location, std::string_view what, Warnings& warnings) {
    warnings.add(location, printable(what) + " has no effect here");
}

void warn_of_start_directory(const SourceLocation& location, const BatchScript& script, Warnings& warnings) {
    if (!script.job.directory.empty() || script.mentions("cd")) return;
    warnings.add({location.file},
                 "the script starts in the current directory, and not in your home as under qsub");
}

std::string job_name(std::string_view text) {
    return is_utf8(text) ? std::string{text} : printable(text);
}

int whole_number(std::string_view text, int least, int most) {
    const auto count = to_integer<int>(text);
    if (!count || *count < least || *count > most)
        refuse("{} is not a whole number from {} to {}", quote(text), with_commas(least), with_commas(most));
    return *count;
}

int positive_count(std::string_view text) {
    return whole_number(text, 1, limits::nodes);
}

int count_or_zero(std::string_view text) {
    return whole_number(text, 0, limits::nodes);
}

bool yes_or_no(std::string_view text) {
    const std::string word = lower_case(text);
    if (!is_listed(word, "y yes true n no false")) refuse("{} is neither yes nor no", quote(text));
    return is_listed(word, "y yes true");
}

Duration clock_time(std::string_view text) {
    const std::vector<std::string_view> fields = split(text, ':');
    std::chrono::seconds time{};
    for (const std::string_view field : fields) {
        const auto value = field.empty() ? 0 : to_integer<int>(field);
        if (!value || *value < 0 || fields.size() > 3 || text.empty())
            refuse("{} is not a time such as 01:30:00", quote(text));
        time = time * 60 + std::chrono::seconds{*value};
    }
    return time;
}

std::int64_t amount_of_memory(std::string_view text) {
    const bool is_bare = text.find_first_not_of("0123456789") == std::string_view::npos;
    return parse_size(fmt::format("{}{}", text, is_bare ? "B" : ""));
}

std::string path_without_host(const std::string& text) {
    const std::size_t colon = text.find(':');
    if (colon >= text.find('/')) return text;
    if (text.find(',') != std::string::npos) refuse_option("give one path for all hosts");
    return text.substr(colon + 1);
}

std::pair<std::string, std::string> name_and_value(std::string_view text) {
    const std::size_t equals = text.find('=');
    return {lower_case(text.substr(0, equals)),
            equals == std::string_view::npos ? "" : std::string{text.substr(equals + 1)}};
}

std::vector<std::string> variable_list(std::string_view text, Dialect dialect) {
    std::vector<std::string> entries;
    while (!trim(text).empty()) {
        text.remove_prefix(text.find_first_not_of(" \t"));
        const std::size_t end_of_name = std::min(text.find_first_of("=,"), text.size());
        const std::string_view opening = text.substr(end_of_name, 2);
        const bool is_quoted = opening == "='" || opening == "=\"";
        const std::size_t closing =
            is_quoted ? text.find(opening.back(), end_of_name + 2) : std::string_view::npos;
        const std::size_t end =
            std::min(text.find(',', closing == std::string_view::npos ? 0 : closing), text.size());
        std::string entry{text.substr(0, end)};
        if (closing != std::string_view::npos && dialect != Dialect::slurm)
            entry.erase(closing, 1).erase(end_of_name + 1, 1);
        if (!entry.empty()) entries.push_back(std::move(entry));
        text.remove_prefix(std::min(end + 1, text.size()));
    }
    return entries;
}

SiteNeed need_for_resource(const std::string& entry, const SourceLocation& location) {
    const auto [name, value] = name_and_value(entry);
    SiteNeed need{Option{"l", entry, location}};
    if (const auto amount = value.empty() ? 1 : to_integer<int>(value)) need.amount = {name, *amount};
    return need;
}

void read_array(std::string_view text, JobDescription& job) {
    constexpr std::int64_t most_to_merge = 100'000;
    ArraySpec spec = parse_array(replace_all(replace_all(text, "[", ""), "]", ""));
    const bool may_repeat = spec.ranges.size() > 1 && size_of(spec.ranges) <= most_to_merge;
    job.array = may_repeat ? without_repeats(spec.ranges) : std::move(spec.ranges);
    if (spec.max_running) job.max_running = spec.max_running;
}

void read_dependencies(std::string_view text, BatchScript& script) {
    if (text.find('?') != std::string_view::npos) refuse("a choice between dependencies cannot be honoured");
    // A bare id has the kind of the entry before it.
    std::string kind = "afterany";
    for (const std::string& entry : comma_list(text)) {
        if (lower_case(entry) == "singleton") {
            script.after_names.push_back(literal_pattern(script.job.name));
            continue;
        }
        std::vector<std::string_view> ids = split(entry, ':');
        if (entry.find_first_of("0123456789") != 0) {
            kind = replace_all(lower_case(ids.front()), "array", "");
            if (!is_listed(kind, "afterok afterany afternotok aftercorr afterburstbuffer")) {
                refuse(
                    "{} cannot be honoured: only afterok, afterany, afternotok, aftercorr and singleton can",
                    quote(ids.front()));
            }
            ids.erase(ids.begin());
        }
        if (ids.empty()) refuse("{} names no job", quote(entry));
        for (const std::string_view id : ids) add_dependency(kind, target_in(id), script.job);
    }
}

}  // namespace htcgrid::workflow
