#include "libhtcgrid/model/placeholders.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/sweep.hpp"
#include "libhtcgrid/model/work_digest.hpp"

namespace htcgrid {
namespace {

/// A name that itself ends with one of these is found first, since the empty suffix comes first.
constexpr std::array<std::pair<std::string_view, ValueForm>, 5> form_suffixes{{{"", ValueForm::whole},
                                                                               {"/.", ValueForm::stem},
                                                                               {"//", ValueForm::directory},
                                                                               {".", ValueForm::no_extension},
                                                                               {"/", ValueForm::file_name}}};

std::optional<std::size_t> find_parameter(const std::vector<std::string>& names, std::string_view name) {
    auto found = std::ranges::find(names, name);
    const auto differs_only_in_case = [&](const std::string& other) {
        return other.size() == name.size() && lower_case(other) == lower_case(name);
    };
    if (found == names.end()) found = std::ranges::find_if(names, differs_only_in_case);
    return found == names.end() ? std::nullopt : std::optional<std::size_t>{found - names.begin()};
}

/// Reads the text between a pair of braces.
std::optional<PlaceholderUse> read_braces(const Placeholders& placeholders, std::string_view inside,
                                          bool follows_dollar) {
    if (inside.empty())
        return placeholders.set == PlaceholderSet::all_but_plain ? std::nullopt
                                                                 : std::optional{PlaceholderUse{}};
    if (placeholders.set == PlaceholderSet::plain || follows_dollar) return std::nullopt;
    if (inside == "#") return PlaceholderUse{.form = ValueForm::index};
    for (const auto& [suffix, form] : form_suffixes) {
        if (!inside.ends_with(suffix)) continue;
        const std::string_view name = inside.substr(0, inside.size() - suffix.size());
        if (name.empty()) return PlaceholderUse{.form = form};
        if (const auto parameter = find_parameter(placeholders.names, name))
            return PlaceholderUse{.form = form, .parameter = parameter};
    }
    return std::nullopt;
}

std::string_view without_final_slashes(std::string_view path) {
    while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
    return path;
}

std::string_view in_form(std::string_view value, ValueForm form) {
    if (form == ValueForm::directory) {
        const std::size_t slash = without_final_slashes(value).rfind('/');
        return slash == std::string_view::npos ? "." : without_final_slashes(value.substr(0, slash + 1));
    }
    if (form == ValueForm::file_name || form == ValueForm::stem) value.remove_prefix(value.rfind('/') + 1);
    if (form != ValueForm::no_extension && form != ValueForm::stem) return value;
    const std::size_t dot = value.find_last_of("./");
    return dot != std::string_view::npos && value[dot] == '.' ? value.substr(0, dot) : value;
}

std::vector<std::string> values_for(const PlaceholderUse& use, const PlaceholderValues& values) {
    if (use.form == ValueForm::index) return {std::to_string(values.index)};
    const std::vector<std::string_view> all = split(values.text, '\0');
    std::vector<std::string> chosen;
    for (std::size_t position = 0; position < all.size(); ++position) {
        if (use.parameter.value_or(position) == position)
            chosen.emplace_back(in_form(all[position], use.form));
    }
    return chosen;
}

/// Accepts text such as 3, -3 and +03.
bool is_exponent(std::string_view text) {
    if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
    return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

/// Accepts text such as 7, -7, 0.25 and 1e-3.
bool is_decimal_number(std::string_view line) {
    const std::size_t mark = line.find_first_of("eE");
    if (mark != std::string_view::npos && !is_exponent(line.substr(mark + 1))) return false;
    line = line.substr(0, mark);
    if (line.starts_with('-')) line.remove_prefix(1);
    return !line.empty() && line.front() != '.' && std::ranges::count(line, '.') <= 1 &&
           line.find_first_not_of("0123456789.") == std::string_view::npos;
}

}  // namespace

std::string fill_in_result(std::string_view text, std::string_view value) {
    std::string filled;
    for (std::size_t at = 0; (at = text.find(result_placeholder)) != std::string_view::npos;) {
        filled += text.substr(0, at);
        filled += filled.ends_with('$') ? result_placeholder : value;
        text.remove_prefix(at + result_placeholder.size());
    }
    return filled.append(text);
}

std::optional<PlaceholderUse> Placeholders::find(std::string_view text, std::size_t from) const {
    if (set == PlaceholderSet::none) return std::nullopt;
    if (!replace.empty()) {
        const std::size_t at = text.find(replace, from);
        return at == std::string_view::npos ? std::nullopt
                                            : std::optional{PlaceholderUse{at, replace.size()}};
    }
    for (std::size_t open = text.find('{', from); open != std::string_view::npos;
         open = text.find('{', open + 1)) {
        const std::size_t close = text.find_first_of("{}", open + 1);
        if (close == std::string_view::npos || text[close] == '{') continue;
        auto use =
            read_braces(*this, text.substr(open + 1, close - open - 1), open > 0 && text[open - 1] == '$');
        if (!use) continue;
        use->begin = open;
        use->size = close + 1 - open;
        return use;
    }
    return std::nullopt;
}

std::vector<PlaceholderUse> Placeholders::find_all(std::string_view text) const {
    std::vector<PlaceholderUse> uses;
    for (auto use = find(text); use; use = find(text, use->begin + use->size)) uses.push_back(*use);
    return uses;
}

bool Placeholders::begin(std::string_view text) const {
    const auto first = find(text);
    return first && first->begin == 0;
}

bool Placeholders::is_number(const PlaceholderUse& use) const {
    return has_only_numbers || use.form == ValueForm::index ||
           (use.parameter && std::ranges::count(numeric_names, names.at(*use.parameter)) > 0);
}

std::string Placeholders::fill(std::string_view text, const PlaceholderValues& values) const {
    std::string filled;
    std::size_t next = 0;
    for (auto use = find(text); use; use = find(text, next)) {
        filled += text.substr(next, use->begin - next);
        for (const char* separator = ""; const std::string& value : values_for(*use, values))
            filled.append(std::exchange(separator, " ")).append(value);
        next = use->begin + use->size;
    }
    return filled.append(text.substr(next));
}

std::vector<std::string> Placeholders::fill_word(std::string_view word,
                                                 const PlaceholderValues& values) const {
    const auto use = find(word);
    return use && use->size == word.size() ? values_for(*use, values) : std::vector{fill(word, values)};
}

Placeholders Placeholders::in_variables() const {
    Placeholders fewer = *this;
    if (set == PlaceholderSet::plain) fewer.set = PlaceholderSet::none;
    if (set == PlaceholderSet::all && names.empty()) fewer.set = PlaceholderSet::all_but_plain;
    return fewer;
}

bool has_many_tasks(const JobDescription& job) {
    const bool is_list = !job.lines.empty() || !job.commands.empty() || !job.tasks.empty();
    return !job.literal_braces && (!job.array.empty() || !job.parameters.empty() || is_list);
}

Placeholders placeholders_of(const JobDescription& job) {
    Placeholders placeholders{.set = has_many_tasks(job) ? PlaceholderSet::all : PlaceholderSet::none,
                              .replace = job.replace};
    for (const ParameterTable& table : job.parameters)
        std::ranges::copy(table.names, std::back_inserter(placeholders.names));
    return placeholders;
}

Placeholders placeholders_and_numbers_of(const JobDescription& job) {
    Placeholders placeholders = placeholders_of(job);
    for (const ParameterTable& table : job.parameters) {
        std::vector<bool> is_numeric(table.names.size(), true);
        for_each_value(table, [&](std::size_t column, std::string_view value) {
            is_numeric[column] = is_numeric[column] && is_decimal_number(value);
        });
        for (std::size_t column = 0; column < table.names.size(); ++column) {
            if (is_numeric[column]) placeholders.numeric_names.push_back(table.names[column]);
        }
    }
    placeholders.has_only_numbers = std::ranges::all_of(job.lines, is_decimal_number) &&
                                    placeholders.numeric_names.size() == placeholders.names.size();
    return placeholders;
}

std::vector<std::string> texts_beside_command(const JobDescription& job) {
    std::vector<std::string> texts{job.directory, job.stdin_path, job.stdout_path, job.stderr_path};
    if (job.container) texts.push_back(job.container->image);
    for (const auto& resource : job.varying_resources) texts.push_back(resource.second);
    const Placeholders placeholders = placeholders_of(job).in_variables();
    for (const auto& [name, value] : given_variables(job)) {
        if (!job.parameters.empty() || placeholders.occur_in(value)) texts.push_back(value);
    }
    return texts;
}

bool has_value_beside_command(const JobDescription& job) {
    const Placeholders placeholders = placeholders_of(job);
    const auto has_value = [&](const std::string& text) {
        return std::ranges::any_of(placeholders.find_all(text),
                                   [](const PlaceholderUse& use) { return use.form != ValueForm::index; });
    };
    return std::ranges::any_of(texts_beside_command(job), has_value) ||
           std::ranges::any_of(job.inputs, [](const InputFile& input) { return input.task.has_value(); });
}

}  // namespace htcgrid
