// Reports the ends of jobs through this machine's sendmail.
#pragma once

#include "libhtcgrid/base/files.hpp"
#include "libhtcgrid/db/connection.hpp"

namespace htcgrid::server {

/// Throws if this machine has none.
[[nodiscard]] fs::path find_sendmail();

/// Sends one mail, if any is due. Returns how long to wait before the next call.
[[nodiscard]] Duration send_due_mail(db::Connection& connection);

}  // namespace htcgrid::server
