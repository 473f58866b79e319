// The programs that sites have, and which sites suit a job.
#pragma once

#include "libhtcgrid/model/site.hpp"

namespace htcgrid {

/// "NAME[@VERSION]=PATH[;SETUP]".
[[nodiscard]] Installation parse_installation(std::string_view text);
/// "NAME" or "NAME@VERSION".
[[nodiscard]] std::string label_of(const Installation& program);

/// Shell for `bash -l` that runs a set-up, and exits if one of its commands fails. It leaves the arguments
/// alone. The message calls the set-up `name`, which is plain text for double quotes.
[[nodiscard]] std::string after_setup(const std::string& setup, std::string_view name = "the set-up");

/// In place of any with the same name and version.
void put_program(std::vector<Installation>& catalogue, Installation program);
void check_catalogue(std::span<const Installation> catalogue);

/// The highest version that suits NAME, NAME@2.14 (that one, or 2.14.1 and the like) or NAME@2.14+ (or any
/// later). Null if there is none.
[[nodiscard]] const Installation* find_installation(const SiteInfo& site, std::string_view wanted);

/// What keeps the job from running at that batch site, whichever sites it names.
[[nodiscard]] std::optional<std::string> unmet_need(const SiteInfo& site, JobDescription job);

/// The sites that the job may run at, for its Demand. A remote site is among them only if the job names it,
/// or does not depend on this machine's files. Throws if it names no real site, or none has its program.
[[nodiscard]] std::string sites_for(const JobDescription& job, std::span<const SiteInfo> sites);

}  // namespace htcgrid
