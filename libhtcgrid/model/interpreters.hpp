// Finds the words of a command that are code for a shell or another interpreter, or that name its script.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace htcgrid {

/// One interpreter in a command, such as the bash of `nice bash -ec CODE`. The numbers are positions of
/// words.
struct InterpreterCall {
    std::size_t program = 0;
    std::vector<std::size_t> code;
    std::optional<std::size_t> script;
    bool is_posix_shell = false;
    /// Whether the interpreter is the first word, or follows a wrapper such as env. Otherwise its name may be
    /// only an argument.
    bool is_certain = false;
};

[[nodiscard]] std::vector<InterpreterCall> find_interpreters(std::span<const std::string> words);

/// Whether the program runs another that its arguments name, as env, nice and mpirun do.
[[nodiscard]] bool is_wrapper(std::string_view program);

/// Whether the word is in the space-separated list.
[[nodiscard]] bool is_listed(std::string_view word, std::string_view list);

}  // namespace htcgrid
