// The main function of a program that only another of htcgrid's programs starts.
#pragma once

#include <vector>

#include <fmt/core.h>

#include "libhtcgrid/base/files.hpp"
#include "libhtcgrid/base/program.hpp"

namespace htcgrid {

/// As `run_program`, but it answers --help and --version, for the manual and for `htcgrid doctor`.
inline int run_helper(std::string_view name, std::string_view purpose, const std::vector<std::string>& words,
                      const std::function<int(const std::vector<std::string>&)>& body,
                      std::string_view starter = "htcgrid-launcher") {
    return run_program(name, [&]() -> int {
        const std::string word = words.size() == 1 ? words.front() : "";
        if (word != "--help" && word != "--version") return body(words);
        const std::string help = fmt::format(
            "{}\nUsage: {} --help | --version\n\n{} starts it, and looks for it beside "
            "itself.\n",
            purpose, name, starter);
        write_all(STDOUT_FILENO, word == "--help" ? help : fmt::format("{} {}\n", name, version()),
                  "standard output");
        return exit_success;
    });
}

}  // namespace htcgrid
