#include "libhtcgrid/model/interpreters.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace htcgrid {
namespace {

/// What an interpreter does with its first argument that is not an option.
enum class Operand {
    script,   ///< It names the script, as for python.
    code,     ///< It is the code, as for awk.
    host,     ///< The words after it are code, as for ssh.
    ignored,  ///< More options may follow, as for su.
};

/// The options of one family of interpreters. `programs` and the long options are space-separated lists. The
/// other strings hold the letters of short options.
struct OptionSyntax {
    std::string_view programs;
    std::string_view code{};         ///< These take code.
    std::string_view values{};       ///< These take a value, in the same word or the next.
    std::string_view attached{};     ///< These take the rest of their word.
    std::string_view long_code{};    ///< Long options that take code.
    std::string_view long_values{};  ///< Long options that take the next word.
    std::string_view script{};       ///< These take the script's name.
    Operand operand = Operand::script;
};

constexpr std::string_view posix_shells = "sh bash rbash dash ash hush zsh ksh mksh oksh pdksh yash posh";

constexpr std::array option_syntaxes{
    OptionSyntax{.programs = "python pypy ipython", .code = "c", .values = "WX", .script = "m"},
    OptionSyntax{.programs = "perl", .code = "eE", .values = "I", .attached = "MmiFCdDxV"},
    OptionSyntax{.programs = "ruby", .code = "e", .values = "IrCE", .attached = "Fix"},
    OptionSyntax{.programs = "node nodejs",
                 .code = "ep",
                 .values = "r",
                 .long_code = "--eval --print -pe",
                 .long_values = "--require --import"},
    OptionSyntax{.programs = "php", .code = "rBRE", .values = "cd", .script = "f"},
    OptionSyntax{.programs = "julia",
                 .code = "eE",
                 .values = "tpLJ",
                 .long_code = "--eval --print",
                 .long_values = "--threads --procs"},
    OptionSyntax{.programs = "R Rscript", .code = "e", .values = "dg", .script = "f"},
    OptionSyntax{.programs = "lua luajit gnuplot", .code = "e", .values = "l"},
    OptionSyntax{.programs = "octave octave-cli", .long_code = "--eval"},
    OptionSyntax{.programs = "matlab", .long_code = "-r -batch", .operand = Operand::ignored},
    OptionSyntax{.programs = "csh tcsh fish", .code = "c", .long_code = "--command"},
    OptionSyntax{.programs = "tclsh source ."},
    OptionSyntax{.programs = "java", .attached = "XD", .long_values = "-cp -classpath"},
    OptionSyntax{.programs = "awk gawk mawk nawk",
                 .code = "e",
                 .values = "vF",
                 .long_code = "--source",
                 .script = "f",
                 .operand = Operand::code},
    OptionSyntax{.programs = "ssh", .values = "BbcDEeFIiJLlmOopQRSWw", .operand = Operand::host},
    OptionSyntax{.programs = "su runuser sg script",
                 .code = "c",
                 .long_code = "--command",
                 .operand = Operand::ignored},
    OptionSyntax{.programs = "flock", .code = "c", .values = "wE", .long_code = "--command"},
    OptionSyntax{.programs = "env", .code = "S", .values = "uC", .long_code = "--split-string"},
};

/// Strips a program's directory and version: /usr/bin/python3.11 becomes python.
std::string_view base_name(std::string_view program) {
    program.remove_prefix(program.rfind('/') + 1);
    const std::size_t last = program.find_last_not_of("0123456789.-");
    return last == std::string_view::npos ? program : program.substr(0, last + 1);
}

/// A shell's -c takes no value. It makes code of the first word after all the options.
InterpreterCall read_shell_call(std::span<const std::string> words, std::size_t program) {
    bool has_code = false;
    std::size_t at = program + 1;
    while (at < words.size() && (words[at].starts_with('-') || words[at].starts_with('+'))) {
        const std::string& option = words[at++];
        if (option == "-" || option == "--") break;
        if (option.starts_with("--")) {
            if (is_listed(option, "--rcfile --init-file --emulate")) ++at;
            continue;
        }
        has_code = has_code || option.find('c') != std::string::npos;
        at += static_cast<std::size_t>(std::ranges::count(option, 'o') + std::ranges::count(option, 'O'));
    }
    InterpreterCall call{.program = program, .is_posix_shell = true};
    if (at < words.size() && has_code) call.code = {at};
    if (at < words.size() && !has_code) call.script = at;
    return call;
}

/// Reads the option at that position, and returns the position of its last word.
std::size_t read_option(std::span<const std::string> words, std::size_t at, const OptionSyntax& syntax,
                        InterpreterCall& call) {
    const std::string_view option = words[at];
    const std::string_view name = option.substr(0, option.find('='));
    if (is_listed(name, syntax.long_code)) return call.code.emplace_back(name == option ? at + 1 : at);
    if (is_listed(option, syntax.long_values)) return at + 1;
    for (std::size_t i = 1; i < option.size() && !option.starts_with("--"); ++i) {
        const auto is_in = [&](std::string_view letters) {
            return letters.find(option[i]) != std::string_view::npos;
        };
        const std::size_t value = i + 1 < option.size() ? at : at + 1;
        if (is_in(syntax.code)) return call.code.emplace_back(value);
        if (is_in(syntax.script)) return call.script.emplace(value);
        if (is_in(syntax.values)) return value;
        if (is_in(syntax.attached)) break;
    }
    return at;
}

InterpreterCall read_call(std::span<const std::string> words, std::size_t program, const OptionSyntax& syntax,
                          bool is_certain) {
    InterpreterCall call{.program = program};
    const std::string_view name = base_name(words[program]);
    const bool skips_operands = syntax.operand == Operand::ignored;
    bool awaits_lock_file = name == "flock";
    std::size_t at = program + 1;
    for (; at < words.size() && !call.script; ++at) {
        if (words[at].size() > 1 && words[at].starts_with('-')) {
            at = read_option(words, at, syntax, call);
            // Python's own options end with its code, and the rest are the code's.
            if (syntax.script == "m" && !call.code.empty()) break;
        } else if (!skips_operands && !std::exchange(awaits_lock_file, false)) {
            break;
        }
    }
    if (call.code.empty() && !call.script) {
        if (syntax.operand == Operand::script && !is_wrapper(name)) call.script = at;
        if (syntax.operand == Operand::code && is_certain) call.code = {at};
        while (syntax.operand == Operand::host && is_certain && ++at < words.size()) call.code.push_back(at);
    }
    std::erase_if(call.code, [&](std::size_t position) { return position >= words.size(); });
    if (call.script >= words.size()) call.script.reset();
    return call;
}

}  // namespace

bool is_listed(std::string_view word, std::string_view list) {
    if (word.empty() || word.find(' ') != std::string_view::npos) return false;
    for (std::size_t at = list.find(word); at != std::string_view::npos; at = list.find(word, at + 1)) {
        const std::size_t end = at + word.size();
        if ((at == 0 || list[at - 1] == ' ') && (end == list.size() || list[end] == ' ')) return true;
    }
    return false;
}

bool is_wrapper(std::string_view program) {
    return is_listed(
        base_name(program),
        "env nice time timeout nohup ionice stdbuf taskset numactl chrt setsid setarch prlimit "
        "command exec sudo flock busybox unshare strace ltrace valgrind perf xvfb-run srun mpirun "
        "mpiexec aprun singularity apptainer conda mamba micromamba uv pixi poetry pipenv");
}

std::vector<InterpreterCall> find_interpreters(std::span<const std::string> words) {
    // Reading one interpreter's options may take all the words, so this bounds the work.
    constexpr std::size_t most_calls = 1000;
    std::vector<InterpreterCall> calls;
    bool is_certain = true;
    for (std::size_t at = 0; at < words.size() && calls.size() < most_calls; ++at) {
        const std::string_view name = base_name(words[at]);
        // In `grep bash -c FILE` no shell is run.
        if (at == 0 && is_listed(name, "echo printf grep egrep fgrep zgrep rg")) break;
        const auto* const syntax = std::ranges::find_if(
            option_syntaxes, [&](const OptionSyntax& one) { return is_listed(name, one.programs); });
        const bool is_shell = is_listed(name, posix_shells);
        // These names are likelier to be plain arguments, as in `align --kind node -p FILE`.
        const bool is_argument = (at > 0 && is_listed(name, ". source")) ||
                                 (!is_certain && is_listed(name, "node script R env sg flock"));
        if ((is_shell || syntax != option_syntaxes.end()) && !is_argument) {
            calls.push_back(is_shell ? read_shell_call(words, at)
                                     : read_call(words, at, *syntax, is_certain));
            calls.back().is_certain = is_certain;
            is_certain = is_certain && calls.back().code.empty();
        }
        is_certain = is_certain && is_wrapper(words.front());
    }
    return calls;
}

}  // namespace htcgrid
