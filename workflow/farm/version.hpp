// Identifies what decides a farm's results, so that one output never mixes the results of two programs.
// Resource requests are left out, and may change between runs.
#pragma once

#include "libhtcgrid/client/sources.hpp"
#include "schemas/workflow.pb.h"
#include "workflow/farm/shards.hpp"

namespace htcgrid::workflow {

/// Returns the format in which an earlier run of this command has cut its input, if it was this command.
[[nodiscard]] std::optional<RecordFormat> format_of_run(const wire::FarmState& earlier,
                                                        const JobDescription& job, CuttingRules rules);

/// Whether one of the run's scripts and programs has been written to since, even if that has been undone.
[[nodiscard]] bool has_touched_source(const wire::FarmState& run);

class FarmVersion {
public:
    /// `sources` are the job's scripts and programs. `output` is the farm's file.
    FarmVersion(const JobDescription& job, std::vector<FoundSource> sources, const fs::path& output,
                const CuttingRules& rules);

    void record_in(wire::FarmState& state) const;

    /// Says what has changed since an earlier run, if anything has.
    [[nodiscard]] std::optional<std::string> change_since(const wire::FarmState& earlier) const;

    /// Whether a source has been written to since then. It may have been edited, and the edit undone.
    [[nodiscard]] bool has_been_touched_since(const wire::FarmState& earlier) const;

    /// Returns the name of a source whose content has changed since this run began.
    [[nodiscard]] std::optional<std::string> find_edited_source();

private:
    [[nodiscard]] std::string stamps() const;

    std::string command_;  ///< A digest of the command and of how the input is cut.
    std::string context_;  ///< A digest of the directory and of the given variables.
    std::vector<FoundSource> sources_;
};

}  // namespace htcgrid::workflow
