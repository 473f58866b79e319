// Gathering and printing what `doctor` finds.
#pragma once

#include <functional>
#include <string>

#include "libhtcgrid/model/diagnosis.hpp"

namespace htcgrid::doctor {

[[nodiscard]] Finding good(std::string check, std::string detail);
[[nodiscard]] Finding warning(std::string check, std::string detail, std::string remedy);
[[nodiscard]] Finding fault(std::string check, std::string detail, std::string remedy);

void append(Findings& findings, const Findings& more);

/// Runs `work`. If it throws, this adds a fault with that remedy and returns false.
bool try_check(Findings& findings, const std::string& check, const std::string& remedy,
               const std::function<void()>& work);

/// Writes the findings to standard output, and returns the exit status.
int print_report(const Findings& findings, bool as_json);

}  // namespace htcgrid::doctor
