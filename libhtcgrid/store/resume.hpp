// A job that resumes an earlier one gets copies of its results, so either job can be purged without the
// other.
#pragma once

#include "libhtcgrid/model/resume.hpp"
#include "libhtcgrid/store/ledger.hpp"

namespace htcgrid::store {

/// This comes before the transaction. Throws unless the earlier job is the owner's, and has ended.
[[nodiscard]] std::vector<ReusedResult> find_reusable_results(db::Connection& connection,
                                                              const std::string& owner,
                                                              const JobDescription& job, JobId earlier);

/// Gives each of those tasks one attempt, with the output of the earlier one.
void copy_results(Ledger& ledger, JobId job, JobId earlier, std::span<const ReusedResult> reused);

}  // namespace htcgrid::store
