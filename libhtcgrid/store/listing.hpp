// Lists many jobs with their tasks, in a fixed number of statements.
#pragma once

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/json/listing.hpp"

namespace htcgrid::store {

[[nodiscard]] api::Listing listing(db::Connection& connection, const std::string& owner,
                                   api::ListingRequest request);

}  // namespace htcgrid::store
