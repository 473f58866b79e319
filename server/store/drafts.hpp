// What a user has typed into a form of the status page. The gateway keeps it because each login on loopback
// has an origin of its own, and so cannot read what an earlier one has left in the browser.
#pragma once

#include "libhtcgrid/db/connection.hpp"
#include "libhtcgrid/json/logins.hpp"

namespace htcgrid::store {

void put_draft(db::Connection& connection, const std::string& owner, api::Form form, const api::Draft& draft);

/// The text is empty if there is no draft.
[[nodiscard]] api::Draft read_draft(db::Connection& connection, const std::string& owner, api::Form form);

}  // namespace htcgrid::store
