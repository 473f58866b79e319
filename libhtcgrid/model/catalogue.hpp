// The programs that sites have, and which sites suit a job.
#pragma once

#include "libhtcgrid/model/site.hpp"

namespace htcgrid {

/// Parses "NAME[@VERSION]=PATH[;SETUP]".
[[nodiscard]] InstalledProgram parse_installed_program(std::string_view text);
/// Returns "NAME" or "NAME@VERSION".
[[nodiscard]] std::string label_of(const InstalledProgram& program);

/// Returns code for `bash -l` that runs `setup`, and exits if one of its commands fails. The script's
/// arguments are preserved. The error message calls the set-up `name`, which must be safe within double
/// quotes.
[[nodiscard]] std::string setup_prologue(const std::string& setup, std::string_view name = "the set-up");

/// Adds the program, and replaces any that has the same name and version.
void put_program(std::vector<InstalledProgram>& catalogue, InstalledProgram program);
void check_catalogue(std::span<const InstalledProgram> catalogue);

/// Finds the highest version that matches `wanted`, or returns null. NAME matches any version, NAME@2.14
/// matches 2.14 and 2.14.1, and NAME@2.14+ matches any later version too.
[[nodiscard]] const InstalledProgram* find_installed_program(const SiteInfo& site, std::string_view wanted);

/// Says why the job cannot run at that batch site, if it cannot. The job's own list of sites is ignored.
[[nodiscard]] std::optional<std::string> unmet_requirement(const SiteInfo& site, JobDescription job);

/// Lists the sites that the job may run at, for `Demand::site`. A remote site is included only if the job
/// names it, or does not depend on this machine's files. Throws if the job names an unknown site, or if no
/// site has its program.
[[nodiscard]] std::string sites_for(const JobDescription& job, std::span<const SiteInfo> sites);

}  // namespace htcgrid
