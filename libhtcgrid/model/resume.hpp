// Decides which tasks of a new job take the result of a task of an earlier job, and do not run.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "libhtcgrid/model/task_spec.hpp"

namespace htcgrid {

/// The first half of a digest of `digest_of_task`. Millions of them are held at once.
using TaskDigest = std::pair<std::uint64_t, std::uint64_t>;

/// A task that is done, and whose output is still whole.
struct EarlierResult {
    TaskDigest digest;
    std::size_t source_paths = 0;  ///< A hash of the paths that it has declared, or 0 if there are none.
    TaskIndex index = 0;
    int attempt = 0;
    Timestamp started;
};

/// Returns a result with the members that identify that task's work, for a comparison with the tasks of
/// `job`.
[[nodiscard]] EarlierResult identify_work(const JobDescription& job, const SharedSpec& shared, TaskSpec task,
                                          TaskIndex index);

struct EarlierJob {
    Timestamp submitted;
    std::vector<SourceFile> sources;
    std::vector<EarlierResult> results;
    std::vector<Edge> edges;
};

struct ReusedResult {
    TaskIndex index = 0;
    TaskIndex earlier_index = 0;
    int attempt = 0;
};

/// `parents_end` returns when the last of a task's parents in other jobs has ended, or Timestamp::max() if
/// one has not. The results are in order of the new index, and none is taken twice.
[[nodiscard]] std::vector<ReusedResult> match_results(const JobDescription& job, EarlierJob earlier,
                                                      const std::function<Timestamp(TaskIndex)>& parents_end);

}  // namespace htcgrid
