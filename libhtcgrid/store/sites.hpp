// Stores sites, and reads the demand for them.
#pragma once

#include <string>
#include <vector>

#include "libhtcgrid/json/messages.hpp"
#include "libhtcgrid/model/site_snapshot.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::store {

/// Adds or updates a site that is not a batch site.
void put_site(db::Connection& connection, const SiteInfo& site);

/// Adds a batch site or changes it. It is used once the controller has asked its scheduler about it.
void define_site(Database& database, const SiteDefinition& site);
/// Removes a batch site. Its partitions finish their tasks and end.
void remove_site(Database& database, const std::string& name);
/// Makes these the sites that come from the settings file.
void define_file_sites(Database& database, std::span<const SiteDefinition> sites);

// These two do nothing if the definition has changed meanwhile.
void note_site_capacity(Database& database, const SiteInfo& site, const api::SiteExample& example);
void note_site_problem(db::Connection& connection, const SiteDefinition& site,
                       const std::optional<std::string>& problem);

/// Records the cores and memory that the site's launchers have reported.
void note_site_node(db::Connection& connection, const std::string& name, const ResourceSet& node);

enum class Removed : bool { leave_out, include };

[[nodiscard]] std::vector<SiteInfo> read_sites(db::Connection& connection,
                                               Removed removed = Removed::leave_out);
/// Throws if there is no batch site of that name.
[[nodiscard]] SiteInfo read_batch_site(db::Connection& connection, const std::string& name);
/// Throws unless that is a batch site whose scheduler has been asked about it.
[[nodiscard]] api::SiteExample read_site_example(db::Connection& connection, const std::string& name);

// Call these inside a transaction, so that they see one snapshot.
[[nodiscard]] SiteSnapshot read_site_snapshot(db::Connection& connection,
                                              Removed removed = Removed::leave_out);
[[nodiscard]] std::vector<CapacityNeed> read_needs(db::Connection& connection);

/// Throws an error that names the limit if there are sites to judge by and the task fits none of them.
void check_fits_somewhere(db::Connection& connection, std::span<const SiteInfo> sites, const Demand& demand,
                          RequestSource source);

}  // namespace htcgrid::store
