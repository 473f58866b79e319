// The recipe of a private cluster. docs/clusters.md has each key.
#pragma once

#include "workflow/coupled/tenancy.hpp"

namespace htcgrid::workflow {

struct Recipe {
    std::string name;
    std::vector<std::string> programs;
    std::vector<std::string> environment;  ///< NAME=VALUE, in which variables are expanded.
    int ports = 1;
    Duration patience = std::chrono::minutes{2};
    // Shell.
    std::string setup;
    std::string prepare;
    std::string head;
    std::string node;
    std::string ready;
};

/// Of a file, or of a recipe that comes with htcgrid.
[[nodiscard]] std::string recipe_text(const std::string& name);
[[nodiscard]] Recipe read_recipe(const std::string& name);

/// Shell that prints each of its programs that is missing, after the word "missing".
[[nodiscard]] std::string looking_for_programs(const Recipe& recipe);

/// The job, with keeper.sh as its script.
[[nodiscard]] Tenancy cluster_tenancy(const Recipe& recipe, JobDescription job);

}  // namespace htcgrid::workflow
