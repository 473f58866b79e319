// Logging in to a site's front end.
#pragma once

#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/remote/shell.hpp"

namespace htcgrid::cli {

/// Starts a personal gateway if need be. Throws if there is no such site.
[[nodiscard]] SiteDefinition batch_site_named(api::Gateway& gateway, const std::string& name);

/// Logs in to the front end, prompting on the terminal if need be. The gateway reuses the connection.
[[nodiscard]] Shell shell_at(api::Gateway& gateway, const SiteDefinition& site);

/// Returns the start of a script for a login shell at the site. It sets up the environment of the site's
/// tasks.
[[nodiscard]] std::string site_prologue(const SiteDefinition& site);

/// Tries to log in before the controller checks the site. A failure is ignored, since that check reports it.
/// Without a terminal, this only passes our ssh agent on to the gateway.
void try_login(api::Gateway& gateway, const SiteDefinition& site);

}  // namespace htcgrid::cli
