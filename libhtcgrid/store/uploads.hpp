// Stores the pieces of large outputs that launchers send.
#pragma once

#include "libhtcgrid/model/overview.hpp"
#include "libhtcgrid/store/database.hpp"
#include "schemas/launcher.pb.h"

namespace htcgrid::store {

/// The pieces are durable unless the reply has a failure. Those of attempts that the launcher no longer has
/// are dropped.
[[nodiscard]] wire::UploadReply store_upload(Database& database, LauncherId launcher,
                                             const wire::Upload& upload);

}  // namespace htcgrid::store
