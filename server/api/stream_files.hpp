// The files to which tasks have written their streams. Only a personal gateway reads them, since it runs as
// their owner. A site's gateway has no right to, and leaves the reading to a task of the owner's.
#pragma once

#include "server/api/call.hpp"
#include "server/store/job_follower.hpp"

namespace htcgrid::server {

[[nodiscard]] Response list_stream_files(Call& call);
[[nodiscard]] Response send_stream_file_piece(Call& call);

[[nodiscard]] store::ErrorFileReader error_file_reader(const Call& call);

}  // namespace htcgrid::server
