// The key of a job from schema 9 cannot be converted. Today's fingerprint covers the variables that the user
// has given, and such a job does not say which of its variables those are.
#pragma once

#include <htcgrid/job.hpp>

#include "libhtcgrid/model/task_spec.hpp"

namespace htcgrid {

/// Whether a submission is the same work as a job from schema 9, which has that description and fingerprint.
/// What the fingerprint does not cover is compared with the description.
[[nodiscard]] bool repeats_old_job(const JobDescription& job, const SharedSpec& stored,
                                   const std::string& fingerprint);

}  // namespace htcgrid
