// The jobs of a parallel machine, by the model of Lublin and Feitelson, "The workload on parallel
// supercomputers: modeling the characteristics of rigid jobs" (JPDC 63, 2003), with its parameters for jobs
// of all kinds.
#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include <htcgrid/job.hpp>

namespace htcgrid::bench {

using Random = std::mt19937_64;

/// Returns a number above 0 and up to 1. The standard library's distributions are avoided, because they
/// differ between compilers, while its generator does not.
[[nodiscard]] double uniform(Random& random);

struct RigidJob {
    Duration arrival{};
    int nodes = 1;
    Duration length{};
};

/// Returns jobs in order of arrival. The gaps are stretched, within the daily cycle, until the jobs ask for
/// the fraction `load` of the machine. A job that would take longer than `longest` is cut to that.
[[nodiscard]] std::vector<RigidJob> make_workload(Random& random, int machine_nodes, Duration span,
                                                  double load, Duration longest = Duration::max());

}  // namespace htcgrid::bench
