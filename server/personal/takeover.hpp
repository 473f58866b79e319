// Implements `htcgrid up --take-over`.
//
// A silent host may only be suspended, or cut off from the file system, and its PostgreSQL may write again
// later. So this host goes on with a copy of the data, to which that PostgreSQL has no descriptor.
#pragma once

#include "libhtcgrid/base/home.hpp"
#include "libhtcgrid/base/process.hpp"

namespace htcgrid::server {

/// If a scheduler has confirmed that the gateway's batch job has ended, that gateway cannot have handed out a
/// task that the copy does not know of. The copy is then not treated as a restored backup.
enum class OldHost : bool { silent, ended };

/// Makes the home this host's, if `host` shows no sign of life for the time `watch`. Otherwise it throws, and
/// has changed nothing. The caller holds the lifecycle lock.
void take_over(const Home& home, const std::string& host, Duration watch, OldHost old_host);

}  // namespace htcgrid::server
