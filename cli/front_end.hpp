// Logging in to a site's front end.
#pragma once

#include "libhtcgrid/api/gateway.hpp"
#include "libhtcgrid/system/shell.hpp"

namespace htcgrid::cli {

/// Starts a personal gateway if need be. Throws if there is no such site.
[[nodiscard]] SiteDefinition batch_site_named(api::Gateway& gateway, const std::string& name);

/// It logs in now, asking on the terminal if it must, and the gateway then uses the same connection.
[[nodiscard]] Shell shell_at(api::Gateway& gateway, const SiteDefinition& site);

/// The start of a script for a login shell there, which gives it what the site's tasks get.
[[nodiscard]] std::string site_prologue(const SiteDefinition& site);

/// For a site that is about to be checked, which is then the one to say what is wrong. Without a
/// terminal it only passes on our agent.
void offer_login(api::Gateway& gateway, const SiteDefinition& site);

}  // namespace htcgrid::cli
