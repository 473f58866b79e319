// Code that every program's main function uses.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace htcgrid {

enum ExitStatus : std::uint8_t {
    exit_success = 0,
    exit_task_failed = 1,
    exit_bad_input = 2,
    exit_no_gateway = 3
};

[[nodiscard]] std::string_view version();

/// Sets how much freed memory a program that moves pieces of files keeps. Call it before any thread starts.
void tune_allocator();

/// Runs a program's body. An exception becomes a line on standard error and the exit status for its kind.
int run_program(std::string_view name, const std::function<int()>& body) noexcept;

}  // namespace htcgrid
