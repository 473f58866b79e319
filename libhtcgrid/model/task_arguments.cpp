#include "libhtcgrid/model/task_arguments.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/interpreters.hpp"
#include "libhtcgrid/model/placeholders.hpp"
#include "libhtcgrid/model/shell_script.hpp"

namespace htcgrid {
namespace {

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

/// This is also true for an array, which has no lines.
bool has_only_numbers(const JobDescription& job) {
    return std::ranges::all_of(job.lines, is_decimal_number);
}

bool has_line_in_a_path(const JobDescription& job) {
    return std::ranges::any_of(std::array{job.directory, job.stdin_path, job.stdout_path, job.stderr_path},
                               has_placeholder) ||
           std::ranges::any_of(job.inputs, [](const InputFile& input) { return input.task.has_value(); });
}

std::vector<std::string> shell_arguments(const JobDescription& job) {
    // Without --norc, bash reads ~/.bashrc if the variables that it inherits are those of an ssh command.
    if (!has_many_tasks(job)) return {"/bin/bash", "--norc", "-c", job.shell, "bash"};
    const PlaceholderValue value = has_only_numbers(job) ? PlaceholderValue::number : PlaceholderValue::text;
    CompiledScript script = compile_script(job.shell, value);
    // As with a program, a line that is given no place becomes the last argument.
    if (!script.uses_value && !job.lines.empty() && !has_line_in_a_path(job)) {
        script = compile_script(fmt::format("{} {}", trim(job.shell), placeholder), value);
        if (!script.ends_with_argument)
            refuse("the line cannot be added to the end of the shell command: write {{}} where it belongs");
    }
    // An inline input is given on standard input only if no argument holds a {}.
    return {"/bin/bash", "--norc", "-c",
            script.text, "bash",   std::string{script.uses_value ? placeholder : ""}};
}

/// `sh -c SCRIPT [NAME ARG...]` becomes `sh -c COMPILED NAME {} [ARG...]`.
void pass_line_as_argument(std::vector<std::string>& words, const InterpreterCall& call) {
    const std::size_t at = call.code.front();
    if (trim(words[at]) == placeholder)
        refuse("a line stays text in the script of {} -c: to run each line as a command, use --commands",
               printable(words[call.program]));
    words[at] = compile_script(words[at], PlaceholderValue::text).text;
    if (at + 1 == words.size()) words.push_back(words[call.program]);
    words.emplace(words.begin() + static_cast<std::ptrdiff_t>(at) + 2, placeholder);
}

}  // namespace

std::vector<std::string> task_arguments(const JobDescription& job) {
    if (!job.shell.empty()) return shell_arguments(job);
    std::vector<std::string> words = job.command;
    if (has_only_numbers(job)) return words;
    const std::vector<InterpreterCall> calls = find_interpreters(job.command);
    // The calls are handled last to first, so that an added word does not move those that are still to be
    // read.
    for (const InterpreterCall& call : std::views::reverse(calls)) {
        if (std::ranges::none_of(call.code, [&](std::size_t at) { return has_placeholder(job.command[at]); }))
            continue;
        if (!call.is_posix_shell || !call.is_certain) {
            refuse(
                "a line would be run as code by {}. Take {{}} out of the code and pass it as an argument, as "
                "in: python3 -c 'import sys; print(sys.argv[1])' {{}}, or sh -c 'wc -l < \"$1\"' sh {{}}",
                quote(words[call.program]));
        }
        pass_line_as_argument(words, call);
    }
    return words;
}

}  // namespace htcgrid
