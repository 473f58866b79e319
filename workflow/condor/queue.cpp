#include "workflow/condor/queue.hpp"

#include <glob.h>

#include <algorithm>
#include <cctype>
#include <span>

#include "libhtcgrid/base/command.hpp"
#include "libhtcgrid/base/encoding.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/formats/condor_syntax.hpp"
#include "workflow/condor/arithmetic.hpp"
#include "workflow/condor/macros.hpp"

namespace htcgrid::workflow {
namespace {

constexpr std::string_view item_separators = ", \t\n";

/// Removes the keyword and what is before it, which goes to `head`.
std::string take_keyword(std::string_view& text, std::string_view& head) {
    for (std::size_t start = 0; start < text.size();) {
        const std::size_t end = std::min(text.find_first_of(" \t([", start), text.size());
        std::string word = lower_case(text.substr(start, end - start));
        if (word == "in" || word == "from" || word == "matching") {
            head = trim(text.substr(0, start));
            text = trim(text.substr(end));
            return word;
        }
        start = end + 1;
    }
    head = trim(std::exchange(text, {}));
    return "";
}

void read_head(Queue& queue, std::string_view head, bool has_items) {
    const auto* const letter =
        std::ranges::find_if(head, [](unsigned char one) { return std::isalpha(one) != 0 || one == '_'; });
    const std::size_t names = has_items ? letter - head.begin() : head.size();
    if (const std::string_view count = trim(head.substr(0, names)); !count.empty()) {
        const double value = calculate(count).value_or(-1);
        if (value < 0) refuse("queue takes a number, or in, from or matching, and not {}", quote(count));
        queue.count = static_cast<std::int64_t>(std::min<double>(value, limits::tasks_per_job));
    }
    if (names < head.size()) queue.variables = condor::split_at_any(head.substr(names), item_separators);
    for (const std::string& name : queue.variables) {
        if (!is_macro_name(name)) refuse("queue: {} cannot be the name of a variable", quote(name));
    }
}

void take_slice(Queue& queue, std::string_view& text) {
    const std::string_view slice = text.substr(0, text.find(']'));
    if (!text.starts_with('[') || slice == text || slice.find(':') == std::string_view::npos) return;
    const std::vector<std::string_view> fields = split(slice.substr(1), ':');
    for (std::size_t i = 0; i < fields.size(); ++i) {
        const auto number = to_integer<int>(trim(fields[i]));
        if (i > 2 || (!number && !trim(fields[i]).empty()) || (i == 2 && number.value_or(1) < 1))
            refuse("queue: {}] is not a slice such as [0:10:2]", printable(slice));
        queue.slice.at(i) = number;
    }
    text = trim(text.substr(slice.size() + 1));
}

void take_kind_of_match(Queue& queue, std::string_view& text) {
    std::string_view rest = text;
    const std::string word = lower_case(take_word(rest));
    if (word != "files" && word != "dirs" && word != "any") return;
    queue.takes_files = word != "dirs";
    queue.takes_directories = word != "files";
    text = rest;
}

std::vector<std::string> lines_in(std::string_view text) {
    std::vector<std::string> lines;
    for (LineReader reader{text}; auto line = reader.next();) lines.push_back(std::move(line->text));
    return lines;
}

std::vector<std::string> lines_printed_by(const std::string& command, const fs::path& directory,
                                          const Environment& environment) {
    Command run{
        .words = {"/bin/sh", "-c", command}, .directory = directory, .timeout = std::chrono::hours{1}};
    for (const auto& [name, value] : environment)
        run.environment.push_back(fmt::format("{}={}", name, value));
    const CommandResult result = run_command(run);
    if (result.status != 0)
        refuse("queue: {} ended with status {}: {}", quote(command), result.status, quote(trim(result.err)));
    return lines_in(plain_text(result.out));
}

std::vector<std::string> matches(const Queue& queue, const fs::path& directory) {
    const std::string base = directory / "";
    std::string literal_base;
    for (const char letter : base) literal_base += letter == '/' ? "/" : std::string{'\\', letter};
    std::vector<std::string> names;
    std::set<std::string> seen;
    for (const std::string& pattern : condor::split_at_any(queue.text, item_separators)) {
        const bool is_absolute = pattern.starts_with('/');
        glob_t found{};
        ::glob((is_absolute ? pattern : literal_base + pattern).c_str(), GLOB_MARK, nullptr,
               &found);  // NOLINT(*-mt-unsafe)
        for (std::string name : std::span{found.gl_pathv, found.gl_pathc}) {
            if (!(name.ends_with('/') ? queue.takes_directories : queue.takes_files)) continue;
            if (name.ends_with('/')) name.pop_back();
            name.erase(0, is_absolute ? 0 : base.size());
            if (seen.insert(name).second) names.push_back(std::move(name));
        }
        ::globfree(&found);
    }
    return names;
}

std::vector<std::string> rows_of(const Queue& queue, const fs::path& directory,
                                 const Environment& environment) {
    switch (queue.source) {
        case Queue::Source::none: return {""};
        case Queue::Source::list: return condor::split_at_any(queue.text, item_separators);
        case Queue::Source::lines: return lines_in(queue.text);
        case Queue::Source::file: return lines_in(read_plain_text(directory / queue.text));
        case Queue::Source::command: return lines_printed_by(queue.text, directory, environment);
        case Queue::Source::patterns: return matches(queue, directory);
    }
    return {};
}

/// The last variable takes the rest of the row.
std::vector<std::string> fields_of(std::string_view row, std::size_t count) {
    std::vector<std::string> fields;
    while (fields.size() + 1 < count) {
        row.remove_prefix(fields.emplace_back(row.substr(0, row.find_first_of(item_separators))).size());
        row = trim(row);
        if (row.starts_with(',')) row = trim(row.substr(1));
    }
    fields.emplace_back(row);
    return fields;
}

}  // namespace

Queue parse_queue(std::string_view text) {
    Queue queue;
    std::string_view head;
    const std::string keyword = take_keyword(text, head);
    read_head(queue, head, !keyword.empty());
    if (keyword.empty()) return queue;
    if (keyword == "matching") take_kind_of_match(queue, text);
    take_slice(queue, text);
    if (text.empty()) refuse("queue: nothing follows {}", quote(keyword));
    const bool is_inline = text.starts_with('(');
    if (is_inline && !text.ends_with(')')) refuse("queue: the list must end with )");
    if (is_inline) text = text.substr(1, text.size() - 2);
    if (keyword != "from") {
        queue.source = keyword == "in" ? Queue::Source::list : Queue::Source::patterns;
    } else if (is_inline) {
        queue.source = Queue::Source::lines;
    } else {
        queue.source = text.ends_with('|') ? Queue::Source::command : Queue::Source::file;
    }
    queue.text = queue.source == Queue::Source::command ? trim(text.substr(0, text.size() - 1)) : text;
    return queue;
}

std::vector<Item> items_of(const Queue& queue, const fs::path& directory, const Environment& environment) {
    const std::vector<std::string> rows = rows_of(queue, directory, environment);
    const auto bound = [size = std::ssize(rows)](std::int64_t offset) {
        return std::clamp<std::int64_t>(offset < 0 ? size + offset : offset, 0, size);
    };
    const auto& [start, stop, step] = queue.slice;
    std::vector<Item> items;
    for (std::int64_t i = bound(start.value_or(0)); i < bound(stop ? *stop : std::ssize(rows));
         i += step.value_or(1))
        items.push_back({i, fields_of(rows[i], queue.variables.size())});
    return items;
}

}  // namespace htcgrid::workflow
