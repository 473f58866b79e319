// The checks that personal mode and site mode have in common.
#pragma once

#include "libhtcgrid/auth/x509.hpp"
#include "libhtcgrid/config/settings.hpp"
#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/doctor/judgements.hpp"

namespace htcgrid::server {

[[nodiscard]] doctor::Findings check_node_programs();

/// Returns whether the tables are those of this release. `init` is the command that makes them.
bool check_database(doctor::Findings& findings, db::Connection& connection, const std::string& init);

/// Returns the sites of the settings, and those that `site add` has put into the database.
[[nodiscard]] std::vector<SiteDefinition> all_sites(const Settings& settings, db::Connection& connection);
/// Queries each site's scheduler, as the controller does.
[[nodiscard]] doctor::Findings check_schedulers(const std::vector<SiteDefinition>& sites,
                                                const fs::path& connections = {});

/// Returns the host's certificates, or none if they cannot be read.
auth::Chain check_grid_files(doctor::Findings& findings, const fs::path& directory,
                             const GridSettings& settings);

// These are in credential.cpp.

void check_mapping_rules(doctor::Findings& findings, const fs::path& directory,
                         std::span<const auth::MappingRule> rules);

struct CredentialContext {
    GridSettings settings;
    fs::path security;
    std::uint16_t https_port = 0;
    db::Connection* database = nullptr;  ///< It is null if the database is not running.
    /// Throws if no task can run as that account.
    std::function<void(const std::string&)> check_account;
};

/// `content` is that of a proxy's or a token's file.
[[nodiscard]] doctor::Findings explain_credential(const std::string& content,
                                                  const CredentialContext& context);

/// Finds out whether a TLS server with that certificate listens there.
[[nodiscard]] doctor::PortFacts probe_port(const Address& address, const auth::Chain& own);

}  // namespace htcgrid::server
