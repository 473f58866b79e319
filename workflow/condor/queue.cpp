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

void read_head(QueueStatement& queue, std::string_view head, bool has_items) {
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

void take_slice(QueueStatement& queue, std::string_view& text) {
    const std::string_view slice = text.substr(0, text.find(']'));
    if (!text.starts_with('[')) return;
    if (slice == text || slice.find(':') == std::string_view::npos)
        refuse("queue: {} must begin with a slice such as [0:10:2], or be put in parentheses", quote(text));
    const std::vector<std::string_view> fields = split(slice.substr(1), ':');
    for (std::size_t i = 0; i < fields.size(); ++i) {
        const auto number = to_integer<int>(trim(fields[i]));
        if (i > 2 || (!number && !trim(fields[i]).empty()) || (i == 2 && number.value_or(1) < 1))
            refuse("queue: {}] is not a slice such as [0:10:2]", printable(slice));
        queue.slice.at(i) = number;
    }
    text = trim(text.substr(slice.size() + 1));
}

void take_kind_of_match(QueueStatement& queue, std::string_view& text) {
    std::string_view rest = text;
    const std::string word = lower_case(take_word(rest));
    if (word != "files" && word != "dirs" && word != "any") return;
    queue.takes_files = word != "dirs";
    queue.takes_directories = word != "files";
    text = rest;
}

/// A final backslash continues a row. Only a list within the submit file can have comments.
std::vector<std::string> rows_in(std::string_view text, bool has_comments, std::set<std::string>& warnings) {
    if (text.ends_with('\n')) text.remove_suffix(1);
    std::vector<std::string> rows;
    if (text.empty()) return rows;
    bool is_continued = false;
    for (const std::string_view line : split(text, '\n')) {
        if (!is_continued) rows.emplace_back();
        rows.back() += trim(line);
        is_continued = trim(line).ends_with('\\');
        if (is_continued) rows.back().pop_back();
    }
    if (std::erase(rows, "") > 0)
        warnings.insert("queue skips the blank lines of its list, though HTCondor would queue jobs for them");
    const auto is_comment = [](const std::string& row) { return row.starts_with('#'); };
    if (has_comments) std::erase_if(rows, is_comment);
    if (std::ranges::any_of(rows, is_comment))
        warnings.insert("queue takes a line that starts with # as an item, as HTCondor does");
    return rows;
}

/// HTCondor starts the command without a shell.
std::vector<std::string> command_words(const std::string& command) {
    if (command.starts_with('"')) return condor::split_quoted(command);
    if (command.find_first_of("|&;<>$`*?~'\"\\") != std::string::npos)
        refuse("queue: no shell runs {}", quote(command),
               Remedy{"put it in a script, or write \"sh -c 'COMMAND'\" |"});
    return condor::split_at_any(command, condor::blanks);
}

std::string output_of(const std::string& command, const fs::path& directory, const Environment& environment) {
    // The shell only finds the program, which may be named relative to the directory.
    Command run{.words = {"/bin/sh", "-c", R"(exec "$@")", "queue"},
                .directory = directory,
                .timeout = std::chrono::hours{1}};
    for (const std::string& word : command_words(command)) run.words.push_back(word);
    for (const auto& [name, value] : environment)
        run.environment.push_back(fmt::format("{}={}", name, value));
    const CommandResult result = run_command(run);
    if (result.status != 0)
        refuse("queue: {} ended with status {}: {}", quote(command), result.status, quote(trim(result.err)));
    return plain_text(result.out);
}

std::vector<std::string> matches(const QueueStatement& queue, const fs::path& directory) {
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
            name.erase(0, is_absolute ? 0 : base.size());
            if (seen.insert(name).second) names.push_back(std::move(name));
        }
        ::globfree(&found);
    }
    return names;
}

std::vector<std::string> rows_of(const QueueStatement& queue, const fs::path& directory,
                                 const Environment& environment, std::set<std::string>& warnings) {
    switch (queue.source) {
        case QueueStatement::Source::none: return {""};
        case QueueStatement::Source::list: return condor::split_at_any(queue.text, item_separators);
        case QueueStatement::Source::lines: return rows_in(queue.text, true, warnings);
        case QueueStatement::Source::file:
            return rows_in(read_plain_text(directory / queue.text), false, warnings);
        case QueueStatement::Source::command:
            return rows_in(output_of(queue.text, directory, environment), false, warnings);
        case QueueStatement::Source::patterns: return matches(queue, directory);
    }
    return {};
}

/// The last variable takes the rest of the row.
std::vector<std::string> fields_of(std::string_view row, std::size_t count) {
    // Versions of HTCondor differ in how they split such a row.
    if (count > 1 && row.find('\x1f') != std::string_view::npos)
        refuse("queue: {} has an ASCII unit separator", quote(row), Remedy{"use commas"});
    std::vector<std::string> fields;
    std::string_view rest = row;
    while (fields.size() + 1 < count) {
        rest.remove_prefix(fields.emplace_back(rest.substr(0, rest.find_first_of(item_separators))).size());
        if (!rest.starts_with(',') && trim(rest).starts_with(','))
            refuse("queue: {} has a blank before a comma, which HTCondor counts as two separators",
                   quote(row), Remedy{"remove it"});
        rest = trim(rest.substr(rest.empty() ? 0 : 1));
    }
    fields.emplace_back(rest);
    return fields;
}

}  // namespace

QueueStatement parse_queue(std::string_view text) {
    QueueStatement queue;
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
    if (is_inline && text.starts_with('\n')) text.remove_prefix(1);
    if (keyword == "from" && !is_inline && (text == "-" || lower_case(text).starts_with("table ")))
        refuse("queue: 'from -' and 'from table' cannot be honoured",
               Remedy{"name a file with a row for each job"});
    if (keyword != "from") {
        queue.source = keyword == "in" ? QueueStatement::Source::list : QueueStatement::Source::patterns;
    } else if (is_inline) {
        queue.source = QueueStatement::Source::lines;
    } else {
        queue.source = text.ends_with('|') ? QueueStatement::Source::command : QueueStatement::Source::file;
    }
    queue.text =
        queue.source == QueueStatement::Source::command ? trim(text.substr(0, text.size() - 1)) : text;
    if (queue.source == QueueStatement::Source::command) static_cast<void>(command_words(queue.text));
    return queue;
}

ItemList items_of(const QueueStatement& queue, const fs::path& directory, const Environment& environment) {
    ItemList list;
    const std::vector<std::string> rows = rows_of(queue, directory, environment, list.warnings);
    const auto bound = [size = std::ssize(rows)](std::int64_t offset) {
        return std::clamp<std::int64_t>(offset < 0 ? size + offset : offset, 0, size);
    };
    const auto& [start, stop, step] = queue.slice;
    for (std::int64_t i = bound(start.value_or(0)); i < bound(stop ? *stop : std::ssize(rows));
         i += step.value_or(1))
        list.items.push_back({i, fields_of(rows[i], queue.variables.size())});
    return list;
}

}  // namespace htcgrid::workflow
