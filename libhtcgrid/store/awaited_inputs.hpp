// A job of one task may be submitted before its input files. It is held until they have come, and nobody can
// release it sooner. Its description must list the task in `tasks`. The ledger must have locked the job.
#pragma once

#include "libhtcgrid/store/ledger.hpp"

namespace htcgrid::store {

/// `awaited` completes the sentence "The job is held until ...".
void await_inputs(Ledger& ledger, JobId job, const std::string& awaited);

/// Keeps one of the owner's stored files for as long as the job exists.
void keep_input(Ledger& ledger, JobId job, const std::string& digest);

/// Gives the task these inputs, which have been kept, and releases it unless an administrator holds it.
void start_with_inputs(Ledger& ledger, JobId job, std::vector<InputFile> inputs);

/// Returns what the job still lacks, if anything. This needs no lock.
[[nodiscard]] std::optional<std::string> find_awaited(db::Connection& connection, JobId job);

}  // namespace htcgrid::store
