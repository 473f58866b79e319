// A submission that is repeated with its key is one job. The same key with different work is refused.
#pragma once

#include <optional>
#include <string>

#include <htcgrid/job.hpp>

#include "libhtcgrid/db/connection.hpp"

namespace htcgrid::store {

/// Returns the digest that is stored with a key and compared later, or "" without a key. It depends on the
/// gateway's secret, so a reader of the table cannot test guesses at a variable.
[[nodiscard]] std::string fingerprint_of(const JobDescription& job);

/// The job's `sources`, as they are stored with its key.
[[nodiscard]] std::string stored_sources(const JobDescription& job);
[[nodiscard]] std::vector<SourceFile> parse_sources(const std::string& stored);

/// Returns the owner's job with the same key, if there is one. Throws if that job is different work.
[[nodiscard]] std::optional<JobId> find_by_key(db::Connection& connection, const std::string& owner,
                                               const JobDescription& job, const std::string& fingerprint);

}  // namespace htcgrid::store
