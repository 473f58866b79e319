// Records launchers' reports, many at a time. A message that matches no claim is stale, and is dropped.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "libhtcgrid/model/overview.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "schemas/attempt_key.hpp"

namespace htcgrid::store {

struct LauncherReport {
    LauncherId launcher{};
    const wire::Report* report = nullptr;
};

/// Returns the jobs that the reports mention.
[[nodiscard]] std::vector<JobId> jobs_in(std::span<const LauncherReport> reports);

/// The launchers must be locked. The transaction must not commit unless their sessions are current.
void record_reports(Ledger& ledger, std::span<const LauncherReport> reports);

/// A claim that leaves its launcher: with a result, or lost, or with neither if it never started.
struct ReturnedClaim {
    LauncherId launcher{};
    AttemptKey attempt;
    const wire::Result* result = nullptr;
    std::string loss;
};

void take_back(Ledger& ledger, std::span<const ReturnedClaim> claims);

}  // namespace htcgrid::store
