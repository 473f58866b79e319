#include "cli/submission/parameters.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "cli/display/terminal.hpp"
#include "cli/submission/line_file.hpp"
#include "cli/submission/table_file.hpp"
#include "libhtcgrid/base/encoding.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/placeholders.hpp"
#include "libhtcgrid/model/sweep.hpp"

namespace htcgrid::cli {
namespace {

/// All the texts of the command line in which a placeholder counts.
std::vector<std::string> texts_with_placeholders(const JobDescription& job, const SubmitOptions& options) {
    std::vector<std::string> texts = texts_beside_command(job);
    for (const auto* const list :
         {&job.command, &job.outputs, &job.source_paths, &options.inputs, &options.variables})
        texts.insert(texts.end(), list->begin(), list->end());
    texts.push_back(job.shell);
    return texts;
}

bool is_named_in(std::span<const std::string> texts, const std::string& name) {
    const Placeholders one{.set = PlaceholderSet::all, .names = {name}};
    return std::ranges::any_of(texts, [&](const std::string& text) {
        return std::ranges::any_of(one.find_all(text),
                                   [](const PlaceholderUse& use) { return use.parameter.has_value(); });
    });
}

/// Recognises a range such as 1-10, 1..10 or 0:1:0.1, a list such as "1 2 3", and a pattern such as *.txt.
bool looks_like_several_values(std::string_view text) {
    if (text.find(',') != std::string_view::npos) return false;
    const bool has_only_numbers = text.find_first_not_of("0123456789.-: ") == std::string_view::npos;
    const bool has_separator = text.find_first_of(": ") != std::string_view::npos ||
                               text.find("..") != std::string_view::npos ||
                               (!text.starts_with('-') && std::ranges::count(text, '-') == 1);
    return (has_only_numbers && has_separator) || text.find('*') != std::string_view::npos;
}

ParameterTable read_parameter(const std::string& option) {
    const std::size_t equals = option.find('=');
    if (equals == std::string::npos || equals == 0)
        refuse("--param: {} is not like NAME=A,B,C or NAME=@FILE", quote(option));
    ParameterTable table{{option.substr(0, equals)}};
    const std::string values = option.substr(equals + 1);
    if (values.starts_with('@')) {
        for (const std::string& line : read_lines(values.substr(1), Comments::keep))
            append_value(table, line);
        return table;
    }
    if (looks_like_several_values(values))
        note(fmt::format(
            "htcgrid: warning: {} is one value. Put commas between several, as $(seq -s, 1 10) does, or "
            "give @FILE",
            quote(values)));
    for (const std::string_view value : split(values, ',')) {
        if (value.empty())
            refuse("--param: {} has an empty value", quote(option), Remedy{"remove a comma, or use --table"});
        append_value(table, value);
    }
    return table;
}

ParameterTable read_table(const std::string& path, std::span<const std::string> texts) {
    const std::string source = name_of_source(path);
    const std::string text = to_utf8(read_source(path));
    ParsedTable parsed =
        parse_table(text, source, [&](const std::string& name) { return is_named_in(texts, name); });
    if (parsed.has_title)
        note(fmt::format("htcgrid: the header of {} is on line {}, and what is above it is left out", source,
                         parsed.header_line));
    return std::move(parsed.table);
}

void warn_of_misspellings(const Placeholders& placeholders, std::span<const std::string> texts) {
    for (const std::string& text : texts) {
        for (std::size_t open = text.find('{'); open != std::string::npos; open = text.find('{', open + 1)) {
            const std::size_t close = text.find_first_of("{}", open + 1);
            if (close == std::string::npos || text[close] == '{' || (open > 0 && text[open - 1] == '$'))
                continue;
            const std::string braces = text.substr(open, close + 1 - open);
            if (placeholders.occur_in(braces)) continue;
            const std::string name = braces.substr(1, braces.find_first_of("./:}") - 1);
            const auto meant = closest_word(name, placeholders.names);
            // Braces with other signs in them are probably a program's own, as in {a,b} or {print $1}.
            const bool looks_like_name = !name.empty() &&
                                         braces.find_first_of(",;$'\"=") == std::string::npos &&
                                         braces.find("..") == std::string::npos;
            if (!meant && !looks_like_name) continue;
            const std::string advice =
                meant ? fmt::format("Did you mean {{{}}}?", printable(*meant))
                      : "The parameters are " + quote(fmt::format("{}", fmt::join(placeholders.names, ", ")));
            note(fmt::format("htcgrid: warning: {} is no parameter, and stays as it is. {}",
                             printable(braces), advice));
        }
    }
}

void warn_of_unused(const JobDescription& job, const Placeholders& placeholders,
                    std::span<const std::string> texts) {
    bool has_any = false;
    for (const std::string& text : texts) {
        for (const PlaceholderUse& use : placeholders.find_all(text)) {
            if (!use.parameter && use.form != ValueForm::index) return;
            has_any = true;
        }
    }
    for (const ParameterTable& table : job.parameters) {
        if (!has_any || table.names.size() != 1 || is_named_in(texts, table.names.front())) continue;
        const bool has_several_values = steps_of({&table, 1}).front().rows > 1;
        note(fmt::format("htcgrid: warning: {{{}}} is never used{}", printable(table.names.front()),
                         has_several_values ? ", so its tasks repeat each other" : ""));
    }
}

}  // namespace

void add_parameters(JobDescription& job, const SubmitOptions& options) {
    if (!options.tables.empty() && !job.replace.empty())
        refuse(
            "--replace cannot go with --table, because it turns off the {{NAME}} placeholders that name the "
            "columns");
    const std::vector<std::string> texts = texts_with_placeholders(job, options);
    auto param = options.params.begin();
    auto table = options.tables.begin();
    for (const std::string& name : options.order) {
        if (name == "--param" && param != options.params.end())
            job.parameters.push_back(read_parameter(*param++));
        if (name == "--table" && table != options.tables.end())
            job.parameters.push_back(read_table(*table++, texts));
    }
    if (job.parameters.empty()) return;
    check_parameters(job.parameters);
    if (!job.replace.empty()) return;
    warn_of_misspellings(placeholders_of(job), texts);
    warn_of_unused(job, placeholders_of(job), texts);
}

}  // namespace htcgrid::cli
