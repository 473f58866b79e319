// Schema 9 and before stored environments in clear. A migration cannot seal them, since SQL lacks the secret.
#pragma once

#include "libhtcgrid/db/connection.hpp"

namespace htcgrid::store {

/// Seals some of those rows in one transaction, and returns false once none is left. Several services may do
/// so at once. None may serve before the end, since the stored spec of a child job does not show
/// whether it is sealed.
[[nodiscard]] bool seal_some_old_rows(db::Connection& connection);

}  // namespace htcgrid::store
