// Decides whether a run of a farm goes on from an earlier one.
#pragma once

#include "workflow/farm/farm_files.hpp"
#include "workflow/farm/version.hpp"

namespace htcgrid::workflow {

struct RunStart {
    bool is_resumed = false;
    bool has_input_been_touched = false;
    /// The jobs of the farm with this id, if it is set, may have run another program or read another input.
    std::string discarded_id;
    JobId oldest_discarded_job{};
};

/// Makes the files' state that of this run, and saves nothing. Unless `restarts` is set, it refuses an
/// earlier run of another version or key, or whose input had another size.
[[nodiscard]] RunStart start_run(FarmFiles& files, const FarmVersion& version, const Input& input,
                                 const std::string& key, bool restarts);

[[noreturn]] void refuse_change(const FarmFiles& files, std::string_view what);

}  // namespace htcgrid::workflow
