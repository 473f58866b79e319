#include "libhtcgrid/doctor/finding.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "libhtcgrid/base/files.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/json/json.hpp"

namespace htcgrid::doctor {
namespace {

std::string as_text(const Findings& findings) {
    std::size_t width = 0;
    for (const Finding& finding : findings) width = std::max(width, finding.check.size());
    std::string text;
    for (const auto& [check, verdict, detail, remedy] : findings) {
        text += fmt::format("{:9}{:{}}  {}\n", verdict == Verdict::fault ? "FAULT" : name_of(verdict),
                            printable(check), width, printable(detail));
        if (!remedy.empty()) text += fmt::format("{:{}}To mend: {}\n", "", width + 11, printable(remedy));
    }
    const auto count = [&](Verdict verdict) {
        return count_of(std::ranges::count(findings, verdict, &Finding::verdict), name_of(verdict));
    };
    return text + fmt::format("\n{}, {}.\n", count(Verdict::fault), count(Verdict::warning));
}

}  // namespace

Finding good(std::string check, std::string detail) {
    return {std::move(check), Verdict::ok, std::move(detail)};
}

Finding warning(std::string check, std::string detail, std::string remedy) {
    return {std::move(check), Verdict::warning, std::move(detail), std::move(remedy)};
}

Finding fault(std::string check, std::string detail, std::string remedy) {
    return {std::move(check), Verdict::fault, std::move(detail), std::move(remedy)};
}

void append(Findings& findings, const Findings& more) {
    findings.insert(findings.end(), more.begin(), more.end());
}

bool try_check(Findings& findings, const std::string& check, const std::string& remedy,
               const std::function<void()>& work) {
    try {
        work();
        return true;
    } catch (const std::runtime_error& error) {
        findings.push_back(fault(check, error.what(), remedy));
        return false;
    }
}

int print_report(const Findings& findings, bool as_json) {
    const Report report{std::ranges::count(findings, Verdict::fault, &Finding::verdict) == 0, findings};
    write_all(STDOUT_FILENO, as_json ? api::to_json(report) + "\n" : as_text(findings), "standard output");
    return report.is_healthy ? exit_success : exit_task_failed;
}

}  // namespace htcgrid::doctor
