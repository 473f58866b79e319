#include "libhtcgrid/formats/condor_syntax.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/url.hpp"
#include "libhtcgrid/model/validate.hpp"

namespace htcgrid::condor {

namespace fs = std::filesystem;

std::vector<std::string> split_arguments(std::string_view text) {
    std::vector<std::string> words;
    bool is_within_word = false;
    bool is_quoted = false;
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (!is_quoted && blanks.find(text[at]) != std::string_view::npos) {
            is_within_word = false;
            continue;
        }
        if (!std::exchange(is_within_word, true)) words.emplace_back();
        if (text[at] != '\'') {
            words.back() += text[at];
        } else if (is_quoted && text.substr(at, 2) == "''") {
            words.back() += text[++at];
        } else {
            is_quoted = !is_quoted;
        }
    }
    if (is_quoted) refuse("a single quote in {} is never closed", quote(text));
    return words;
}

std::vector<std::string> split_quoted(std::string_view text) {
    const bool is_closed = text.size() > 1 && text.ends_with('"');
    const std::string_view inside = is_closed ? text.substr(1, text.size() - 2) : "";
    if (!is_closed || replace_all(inside, "\"\"", "").find('"') != std::string::npos)
        refuse("{} starts with a double quote, so it must end with one, and have those within it doubled",
               quote(text));
    return split_arguments(replace_all(inside, "\"\"", "\""));
}

std::vector<std::string> split_at_any(std::string_view text, std::string_view separators) {
    std::vector<std::string> words;
    while (!text.empty()) {
        const std::string_view word = text.substr(0, text.find_first_of(separators));
        if (!word.empty()) words.emplace_back(word);
        text.remove_prefix(std::min(word.size() + 1, text.size()));
    }
    return words;
}

std::map<std::string, std::string> variables_in(const std::vector<std::string>& entries) {
    std::map<std::string, std::string> variables;
    for (const std::string& entry : entries) {
        const std::size_t equals = entry.find('=');
        if (equals == std::string::npos || equals == 0)
            refuse("environment: {} is not of the form NAME=value", quote(entry));
        variables[entry.substr(0, equals)] = entry.substr(equals + 1);
    }
    return variables;
}

std::vector<std::string> output_names(std::string_view list) {
    std::vector<std::string> names = comma_list(list);
    for (const std::string& name : names) {
        if (!stays_inside(name) || without_final_slash(name) == ".")
            refuse("transfer_output_files: {} must be a name within the job's directory", quote(name));
    }
    return names;
}

fs::path without_final_slash(const std::string& name) {
    const fs::path path = fs::path{name}.lexically_normal();
    return path.has_filename() ? path : path.parent_path();
}

void refuse_url(std::string_view command, const std::string& name) {
    if (is_url(name))
        refuse("{}: {} is a URL, and only files are moved", command, quote(name),
               Remedy{"let the job move it"});
}

Remaps::Remaps(std::string_view list) {
    const std::string text = std::string{list} + ";";
    std::vector<std::string> sides{""};
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (text[at] == '=' && sides.size() == 1) {
            sides.emplace_back();
        } else if (text[at] != ';') {
            if (text[at] == '\\' && at + 2 < text.size()) ++at;
            sides.back() += text[at];
        } else {
            const std::string name{trim(sides.front())};
            if (!name.empty() && (sides.size() == 1 || trim(sides.back()).empty()))
                refuse("transfer_output_remaps: {} is given no new name", quote(name));
            refuse_url("transfer_output_remaps", sides.back());
            if (!name.empty()) paths_[without_final_slash(name)] = trim(sides.back());
            sides = {""};
        }
    }
}

fs::path Remaps::place(const fs::path& directory, const std::string& listed, const std::string& name) const {
    for (const std::string& key : {listed, name}) {
        const auto remap = paths_.find(key);
        if (remap == paths_.end()) continue;
        return without_final_slash(directory /
                                   (remap->second.ends_with('/') ? remap->second + name : remap->second));
    }
    return without_final_slash(directory / name);
}

}  // namespace htcgrid::condor
