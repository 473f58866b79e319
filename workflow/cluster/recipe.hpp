// Reads the recipe of a private cluster. docs/clusters/private-clusters.md describes each key.
#pragma once

#include "workflow/coupled/allocation_job.hpp"

namespace htcgrid::workflow {

struct Recipe {
    std::string name;
    std::vector<std::string> programs;
    std::vector<std::string> environment;  ///< NAME=VALUE entries, in which variables are expanded.
    int ports = 1;
    Duration patience = std::chrono::minutes{2};
    // The remaining members are shell scripts.
    std::string setup;
    std::string prepare;
    std::string head;
    std::string node;
    std::string ready;
};

/// Returns the text of the built-in recipe with that name, or else of that file.
[[nodiscard]] std::string recipe_text(const std::string& name);
[[nodiscard]] Recipe read_recipe(const std::string& name);

/// Returns a shell script that prints "missing PROGRAM" for each of the recipe's programs that it cannot
/// find.
[[nodiscard]] std::string program_check_script(const Recipe& recipe);

/// Returns the cluster's job, whose script is keeper.sh.
[[nodiscard]] AllocationJob cluster_allocation_job(const Recipe& recipe, JobDescription job);

}  // namespace htcgrid::workflow
