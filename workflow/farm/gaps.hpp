// A failed shard leaves a gap in the output. Once it has run again and succeeded, the output is copied with
// its result in that place.
#pragma once

#include "workflow/farm/farm_files.hpp"
#include "workflow/farm/shard_results.hpp"

namespace htcgrid::workflow {

struct FilledGaps {
    int count = 0;
    bool is_pending = false;       ///< Whether a failed shard is running again. Nothing has been filled then.
    bool lacks_its_input = false;  ///< Whether a node could not read the input in place.
};

/// The state must have been saved since the last result was written. `check` is called once it is known which
/// shards have succeeded, and may refuse their results by throwing. Of `sinks`, it supplies those for
/// standard output itself.
FilledGaps fill_gaps(api::Gateway& gateway, FarmFiles& files, const ResultSinks& sinks,
                     const std::function<void()>& check);

/// If the job is of a farm that has ended with failures, this returns the farm's output. It throws if the
/// results of a retry could not be put there.
[[nodiscard]] std::optional<fs::path> output_for_retried_shards(api::Gateway& gateway, const JobStatus& job);

/// If the job is of a farm that has ended with failures, this puts the results of its retried shards into the
/// output. It returns a sentence about that, or "" if there was nothing to do, and throws if the job is done
/// and the output is not, or has been moved.
[[nodiscard]] std::string deliver_retried_shards(api::Gateway& gateway, const JobStatus& job,
                                                 const ByteSink& on_stderr);

}  // namespace htcgrid::workflow
