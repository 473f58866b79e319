// What a batch scheduler has given this node, as its variables tell.
#pragma once

#include <optional>
#include <string>

#include "libhtcgrid/system/host.hpp"

namespace htcgrid::node {

struct Allocation {
    std::optional<std::string> host;  ///< The scheduler's name for it.
    std::optional<int> cores;
    std::optional<std::int64_t> memory;
    std::optional<Timestamp> end;
    bool warns_of_end = false;  ///< Whether the scheduler sends SIGCONT before it ends the job.
};

/// `host_file` is the content of Grid Engine's $PE_HOSTFILE.
[[nodiscard]] Allocation read_allocation(const Environment& variables, std::string_view host_file,
                                         const std::string& host);

/// Older releases of Slurm set no variable for it.
[[nodiscard]] std::optional<Timestamp> ask_slurm_for_end(const Environment& variables);

/// What a site's set-up script has done to the variables.
struct SetupEffect {
    Environment changed;
    Environment added_paths;  ///< Of those like PATH, the new entries alone.
};

/// The script leaves the earlier variables in one more, in base64.
[[nodiscard]] SetupEffect effect_of_setup(Environment variables);

}  // namespace htcgrid::node
