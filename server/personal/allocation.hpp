// Implements `htcgridd allocation`, which supervises the launchers in a batch job of the user's own.
//
// It starts a launcher on each node, tells the gateway which commands' jobs those may take, and gives them
// the gateway's new address when that moves to another host. They leave shortly before the time limit, or
// when the last command has ended.
#pragma once

#include "libhtcgrid/base/home.hpp"

namespace htcgrid::server {

/// Returns once no command is left in the batch job's AllocationDirectory.
void supervise_allocation(const Home& home);

}  // namespace htcgrid::server
