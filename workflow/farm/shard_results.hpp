// Reads the results of a farm's tasks from the gateway.
#pragma once

#include <functional>

#include "libhtcgrid/client/gateway.hpp"
#include "schemas/workflow.pb.h"
#include "workflow/farm/output_header.hpp"

namespace htcgrid::workflow {

using ByteSink = std::function<void(std::string_view)>;

struct ShardResult {
    Target task;
    TaskOutput output;
    std::optional<std::string> failure;
    bool is_cancelled = false;
    bool is_lost = false;          ///< Whether the task is done, but its output is gone.
    bool lacks_its_input = false;  ///< Whether its node could not read the input in place.
};

/// Returns the results of at most `most` tasks from `first` on, up to the first that has not ended.
[[nodiscard]] std::vector<ShardResult> read_results(api::Gateway& gateway, const Target& first, int most);

struct ResultSinks {
    /// It is called once before `out`, if the result's header has been left out.
    std::function<void()> on_repeated_header;
    ByteSink out;
    ByteSink err;
    HeaderTrial header_trial = [] { return std::nullopt; };
};

/// Passes on what a successful shard has printed, without a header that the output has already. The last row
/// of a table gets a line break if it lacks one, unless the shard is the input's last.
void copy_result(api::Gateway& gateway, const ShardResult& result, bool is_last_shard,
                 wire::FarmState::Header& header, const ResultSinks& sinks);

/// Notes the cause of a failure, and the task whose retry would mend it.
void record_failure(api::Gateway& gateway, const ShardResult& result, wire::FarmState::Failure& failure);

/// Adds the task to those whose results the gateway need not keep, once the state has been saved.
void list_for_purge(wire::FarmState& state, const Target& task);
/// Call this when the state has been saved.
void purge_listed(api::Gateway& gateway, wire::FarmState& state);

}  // namespace htcgrid::workflow
