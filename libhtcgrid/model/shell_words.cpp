#include "libhtcgrid/model/shell_words.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/interpreters.hpp"

namespace htcgrid {
namespace {

bool declares_with_value(std::span<const std::string> words) {
    // With these options the value is arithmetic, another variable's name, or a list to be parsed.
    const bool evaluates_values = std::ranges::any_of(words, [](const std::string& word) {
        return word.starts_with('-') && word.find_first_of("inaA") != std::string::npos;
    });
    return std::ranges::any_of(words, [&](std::string_view word) {
        return has_text_mark(evaluates_values ? word : word.substr(0, word.find('=')));
    });
}

bool builtin_evaluates(std::span<const std::string> words) {
    const std::string& name = words.front();
    if (is_listed(name, "eval trap let alias read unset mapfile readarray getopts compgen"))
        return std::ranges::any_of(words, has_text_mark);
    if (is_listed(name, "declare typeset local export readonly")) return declares_with_value(words);
    const auto names_variable = [](const std::string& left, const std::string& right) {
        return left == "-v" && has_text_mark(right);
    };
    return is_listed(name, "printf test [") &&
           std::ranges::adjacent_find(words, names_variable) != words.end();
}

}  // namespace

bool has_text_mark(std::string_view word) {
    return word.find(text_mark) != std::string_view::npos;
}

bool is_variable_name(std::string_view word) {
    return !word.empty() && is_alphanumeric(word, "_");
}

bool precedes_program(std::string_view word) {
    const bool is_assignment = word.find('=') != std::string_view::npos &&
                               is_variable_name(word.substr(0, word.find_first_of("[+=")));
    return is_assignment || is_listed(word, "if then elif else while until do ! { builtin command time");
}

bool is_in_sequence(std::string_view word) {
    std::string plain{word};
    std::ranges::replace(plain, text_mark, number_mark);
    return std::ranges::any_of(std::array{"..\1}", "{\1..", "..\1.."},
                               [&](const char* piece) { return plain.find(piece) != std::string::npos; });
}

bool is_in_subscript(std::string_view word) {
    const std::size_t open = word.find('[');
    const std::size_t close = std::min(word.find("]="), word.find("]+="));
    return close != std::string_view::npos && open < close &&
           (open == 0 || is_variable_name(word.substr(0, open))) &&
           has_text_mark(word.substr(open, close - open));
}

bool is_evaluated_by_test(std::string_view left, std::string_view right) {
    constexpr std::string_view comparisons = "-eq -ne -lt -le -gt -ge";
    return (has_text_mark(left) && is_listed(right, comparisons)) ||
           (has_text_mark(right) && (is_listed(left, comparisons) || left == "-v"));
}

std::optional<std::string> program_that_evaluates(std::span<const std::string> words) {
    if (std::ranges::none_of(words, has_text_mark)) return std::nullopt;
    if (builtin_evaluates(words)) return words.front();
    for (const InterpreterCall& call : find_interpreters(words)) {
        if (std::ranges::any_of(call.code, [&](std::size_t at) { return has_text_mark(words[at]); }))
            return words[call.program];
    }
    return std::nullopt;
}

std::string advice_for_code_of(const std::string& program) {
    const std::vector<InterpreterCall> calls = find_interpreters({&program, 1});
    // The shell's own commands would evaluate a variable's value too, so a variable is no remedy for them.
    if (calls.empty()) return fmt::format("Keep the line out of {}", quote(program));
    const std::string name = printable(program.substr(program.rfind('/') + 1));
    if (calls.front().is_posix_shell)
        return fmt::format(R"(Pass it as an argument, as in: {0} -c 'cat "$1"' {0} {{}})", name);
    if (name.starts_with("python"))
        return fmt::format("Pass it as an argument, as in: {} -c 'import sys; print(sys.argv[1])' {{}}",
                           name);
    if (name.ends_with("awk"))
        return fmt::format(R"(Put it in a variable, as in: f={{}} {} '$1 == ENVIRON["f"]')", name);
    if (name == "ssh")
        return R"(Send it on standard input, as in: printf '%s\n' {} | ssh HOST 'read -r f; cat "$f"')";
    return "Put it in a variable, as in: export f={}, and have the code read that from its environment";
}

bool runs_its_input(std::span<const std::string> words) {
    return std::ranges::any_of(find_interpreters(words), [&](const InterpreterCall& call) {
        return call.is_certain && call.code.empty() && !is_wrapper(words[call.program]) &&
               (!call.script || is_listed(words[*call.script], "- /dev/stdin"));
    });
}

}  // namespace htcgrid
