// What the rest of htcgrid must know about each batch scheduler. Its commands and their output are in its
// driver (controller/drivers/), which clients and nodes do not have.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "libhtcgrid/base/names.hpp"

namespace htcgrid {

enum class Scheduler { slurm, gridengine, openpbs, torque, cobalt, cobalt_bgl, htcondor };

template <>
struct Names<Scheduler> {
    static constexpr std::array words{"slurm",  "gridengine", "openpbs", "torque",
                                      "cobalt", "cobalt-bgl", "htcondor"};
};

struct SchedulerTraits {
    /// Whether a site must give its cores, because the scheduler describes no nodes.
    bool needs_cores = false;
    /// Whether whole nodes can be ordered without knowing their size, which their launchers then report.
    bool orders_unknown_nodes = false;
    /// Whether a batch job can find out how many cores it has.
    bool tells_cores = true;
    bool takes_begin_time = true;
    /// Whether it starts a process on each core by itself. No process can then start others across nodes.
    bool starts_each_core = false;
    /// Whether a batch job is a part of one node that sees none of our files, and brings along what it needs.
    bool sends_files = false;
    /// Which of qos, constraint and reservation it can be asked for.
    std::string_view options = "constraint reservation";
};

[[nodiscard]] const SchedulerTraits& traits_of(Scheduler scheduler);

/// Takes the usual other names too, such as "sge".
[[nodiscard]] Scheduler parse_scheduler(const std::string& text);
inline constexpr const char* scheduler_list =
    "slurm, gridengine, openpbs, torque, cobalt, cobalt-bgl or htcondor";

/// The variables by which a user's shell finds a scheduler.
inline constexpr auto scheduler_variables = std::to_array<std::string_view>(
    {"PATH", "LD_LIBRARY_PATH", "SLURM_CONF", "SLURM_CONF_SERVER", "SGE_ROOT", "SGE_CELL", "SGE_QMASTER_PORT",
     "SGE_EXECD_PORT", "PBS_CONF_FILE", "PBS_DEFAULT", "PBS_SERVER", "COBALT_CONFIG_FILES", "CONDOR_CONFIG"});

}  // namespace htcgrid
