// Reads from a batch scheduler's environment variables what it has allocated on this node.
#pragma once

#include <optional>
#include <string>

#include "libhtcgrid/base/host.hpp"

namespace htcgrid::node {

struct Allocation {
    std::optional<std::string> host;  ///< The scheduler's name for this node.
    std::optional<int> cores;
    std::optional<std::int64_t> memory;
    std::optional<Timestamp> end;
    bool warns_of_end = false;  ///< Whether the scheduler sends SIGCONT before it ends the job.
};

/// `host_file` is the content of Grid Engine's $PE_HOSTFILE.
[[nodiscard]] Allocation read_allocation(const Environment& variables, std::string_view host_file,
                                         const std::string& host);

/// Asks squeue when the batch job ends, since older releases of Slurm set no variable for that.
[[nodiscard]] std::optional<Timestamp> ask_scheduler_for_end(const Environment& variables);

/// What a site's set-up script has done to the variables.
struct SetupEffect {
    Environment changed;
    Environment added_paths;  ///< For variables like PATH, only the new entries.
};

/// Compares the variables with those from before the script, which it saves in one variable, in base64.
[[nodiscard]] SetupEffect effect_of_setup(Environment variables);

}  // namespace htcgrid::node
