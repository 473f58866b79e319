#pragma once

#include <string>

#include "libhtcgrid/api/messages.hpp"
#include "libhtcgrid/store/database.hpp"

namespace htcgrid::store {

/// Stores the whole job durably, or nothing. Refuses one that is malformed or could never run.
api::Submitted submit(Database& database, const std::string& owner, const JobDescription& job,
                      int max_losses);

}  // namespace htcgrid::store
