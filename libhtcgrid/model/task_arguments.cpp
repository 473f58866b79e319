#include "libhtcgrid/model/task_arguments.hpp"

#include <algorithm>
#include <ranges>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/interpreters.hpp"
#include "libhtcgrid/model/shell_script.hpp"

namespace htcgrid {
namespace {

constexpr std::size_t script_position = 3;

/// Returns a placeholder for each of a task's values, with a space before it.
std::string each_value(const Placeholders& placeholders) {
    if (placeholders.names.empty() || !placeholders.replace.empty()) return " " + placeholders.plain();
    std::string text;
    for (const std::string& name : placeholders.names) text += fmt::format(" {{{}}}", name);
    return text;
}

TaskArguments compile_shell(std::string shell, const Placeholders& placeholders, bool appends_value) {
    if (placeholders.set == PlaceholderSet::none) return {shell_arguments(shell)};
    CompiledScript script = compile_script(shell, placeholders);
    if (script.values.empty() && appends_value) {
        shell = std::string{trim(shell)} + each_value(placeholders);
        script = compile_script(shell, placeholders);
        if (!script.ends_with_argument)
            refuse("the line cannot be added to the end of the shell command",
                   Remedy{"write {} where it belongs", placeholders.plain()});
    }
    TaskArguments arguments{shell_arguments(script.text), {0, 1, 2, 3, 4}, std::move(shell)};
    std::ranges::move(script.values, std::back_inserter(arguments.words));
    return arguments;
}

/// `sh -c SCRIPT [NAME ARG...]` becomes `sh -c COMPILED NAME VALUE... [ARG...]`.
void pass_values_as_arguments(TaskArguments& arguments, const InterpreterCall& call,
                              const Placeholders& placeholders) {
    std::vector<std::string>& words = arguments.words;
    const std::size_t at = call.code.front();
    if (trim(words[at]) == placeholders.plain())
        refuse("a line is never run as code in the script of {} -c", printable(words[call.program]),
               Remedy{"to run each line as a command, use --commands"});
    const CompiledScript script = compile_script(words[at], placeholders);
    words[at] = script.text;
    if (at + 1 == words.size()) words.push_back(words[call.program]);
    words.insert(words.begin() + static_cast<std::ptrdiff_t>(at) + 2, script.values.begin(),
                 script.values.end());
    for (std::size_t& later : arguments.fixed) later += script.values.size();
    arguments.fixed.push_back(at);
}

}  // namespace

TaskArguments compile_command(const std::vector<std::string>& command, const std::string& shell,
                              const Placeholders& placeholders, bool appends_value) {
    if (!shell.empty()) return compile_shell(shell, placeholders, appends_value);
    TaskArguments arguments{command};
    const auto has_placeholder = [&](const std::string& word) { return placeholders.occur_in(word); };
    if (appends_value && !command.empty() && std::ranges::none_of(command, has_placeholder))
        arguments.words.push_back(placeholders.plain());
    if (placeholders.has_only_numbers || placeholders.set == PlaceholderSet::none) return arguments;
    const auto has_text = [&](std::size_t at) {
        return !std::ranges::all_of(placeholders.find_all(arguments.words[at]),
                                    [&](const PlaceholderUse& use) { return placeholders.is_number(use); });
    };
    const std::vector<InterpreterCall> calls = find_interpreters(arguments.words);
    // The calls are handled last to first, so that an added word does not move those that are still to be
    // read.
    for (const InterpreterCall& call : std::views::reverse(calls)) {
        if (std::ranges::none_of(call.code, has_text)) continue;
        if (!call.is_posix_shell || !call.is_certain) {
            refuse("a line would be run as code by {}", quote(arguments.words[call.program]),
                   Remedy{"take {{}} out of the code and pass it as an argument, as in: python3 -c 'import "
                          "sys; print(sys.argv[1])' {{}}, or sh -c 'wc -l < \"$1\"' sh {{}}. If the braces "
                          "are the program's own, name another placeholder with --replace"});
        }
        pass_values_as_arguments(arguments, call, placeholders);
    }
    return arguments;
}

TaskArguments task_arguments(const JobDescription& job) {
    const Placeholders placeholders = placeholders_and_numbers_of(job);
    if (!job.commands.empty()) {
        TaskArguments each_line{shell_arguments(placeholders.plain()), {0, 1, 2}};
        each_line.words.pop_back();
        return each_line;
    }
    // A client adds the {} for a line to a program's arguments by itself.
    const bool has_values = !job.parameters.empty() || (!job.lines.empty() && !job.shell.empty());
    return compile_command(job.command, job.shell, placeholders,
                           has_values && has_many_tasks(job) && !has_value_beside_command(job));
}

std::vector<std::string> fill_arguments(std::vector<std::string> words, const std::vector<std::size_t>& fixed,
                                        const Placeholders& placeholders, const PlaceholderValues& values) {
    std::vector<std::string> filled;
    filled.reserve(words.size());
    for (std::size_t position = 0; std::string& word : words) {
        if (std::ranges::count(fixed, position++) > 0 || !placeholders.occur_in(word)) {
            filled.push_back(std::move(word));
        } else if (fixed.empty()) {
            std::ranges::move(placeholders.fill_word(word, values), std::back_inserter(filled));
        } else {
            // A compiled script expects one argument for each placeholder.
            filled.push_back(placeholders.fill(word, values));
        }
    }
    return filled;
}

std::vector<std::string> shell_arguments(const std::string& shell) {
    // Without --norc, bash reads ~/.bashrc if the variables that it inherits are those of an ssh command.
    return {"/bin/bash", "--norc", "-c", shell, "bash"};
}

std::optional<std::string> shell_command_in(const std::vector<std::string>& words) {
    if (words.size() <= script_position) return std::nullopt;
    std::vector<std::string> usual = shell_arguments(words[script_position]);
    if (words.size() < usual.size()) usual.pop_back();
    return words == usual ? std::optional{words[script_position]} : std::nullopt;
}

}  // namespace htcgrid
