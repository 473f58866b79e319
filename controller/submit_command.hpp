// Puts a submit command together from a driver's options and a site's own. It does no I/O.
#pragma once

#include "controller/drivers/driver.hpp"
#include "libhtcgrid/base/command.hpp"

namespace htcgrid::controller {

/// Our options come first, so that the site's override them. The job's name and what a job has asked for
/// itself come last, since neither may be lost. `more` goes just before the script.
[[nodiscard]] Argv submit_words(const BatchRequest& request, std::span<const std::string_view> more = {});

/// Returns the job's id, if the submit command has succeeded and printed one.
[[nodiscard]] std::optional<std::string> handle_in(const Driver& driver, const CommandResult& result);

/// Whether a submit command that gave no id has certainly made no job.
[[nodiscard]] bool is_sure_refusal(const Driver& driver, const CommandResult& result);

}  // namespace htcgrid::controller
