// A job stages its files in extra tasks. Staging therefore runs as the job's owner, on the job's nodes, and
// with every guarantee that a task has. Up to three such tasks surround the program's tasks 1 to N:
//
//   0 stage-in  ->  1..N  ->  N+1 stage-out  ->  N+2 clean-up
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <htcgrid/job.hpp>

#include "libhtcgrid/base/names.hpp"
#include "libhtcgrid/base/url.hpp"

namespace htcgrid {

inline constexpr std::string_view stage_program = "htcgrid-stage";

struct StageTask {
    Stage stage = Stage::stage_in;
    TaskIndex index = 0;
};

struct StageEdge {
    Edge edge;
    bool is_lenient = false;  ///< Whether the child runs even if the parent fails.
};

/// Returns the index of the stage's task. The stage must not be `run`, which has many tasks.
[[nodiscard]] TaskIndex index_of(Stage stage, TaskIndex last_own_index);
[[nodiscard]] Stage stage_at(TaskIndex index, TaskIndex last_own_index);

/// Returns one task for each stage that has files, or is to be held.
[[nodiscard]] std::vector<StageTask> stage_tasks(const JobDescription& job);
[[nodiscard]] std::vector<StageEdge> stage_edges(const JobDescription& job);

/// Lists a stage's transfers. One with an empty `to` deletes a file, and one with an empty `from` makes a
/// directory.
[[nodiscard]] std::vector<Transfer> transfers_of(const StagingOptions& staging, Stage stage);

/// The parsed command line of htcgrid-stage.
struct StageArguments {
    int attempts = 1;
    std::vector<Transfer> transfers;
};

[[nodiscard]] std::vector<std::string> stage_arguments(const StagingOptions& staging, Stage stage);
[[nodiscard]] TaskSpec stage_task_spec(Stage stage, std::vector<std::string> arguments);
[[nodiscard]] StageArguments parse_stage_arguments(const std::vector<std::string>& arguments);

/// Returns the message that htcgrid-stage prints if the transfer fails, such as "cannot copy 'A' to 'B'".
[[nodiscard]] std::string describe_failure(const Transfer& transfer);

[[nodiscard]] inline bool uses_gridftp(const Transfer& transfer) {
    return scheme_of(transfer.from) == Scheme::gsiftp || scheme_of(transfer.to) == Scheme::gsiftp;
}

/// These two convert between text and a data: URL, which may be the source of a transfer.
[[nodiscard]] std::string data_url_of(std::string_view text);
[[nodiscard]] std::optional<std::string> text_of_data_url(std::string_view url);

}  // namespace htcgrid
