// The macros that HTCondor defines for every submit file.
#pragma once

#include "workflow/condor/macros.hpp"

namespace htcgrid::workflow {

/// Predefines all of them but $(Cluster) and $(ClusterId). `time` is in seconds since 1970.
void predefine_macros(Macros& macros, const fs::path& submit_file, std::int64_t time);

/// The position of one job among those of its submit file.
struct JobCounters {
    std::int64_t process = 0;
    std::int64_t row = 0;
    std::int64_t step = 0;
};

void predefine_counters(Macros& macros, const JobCounters& counters);

}  // namespace htcgrid::workflow
