// A temporary gateway runs only for as long as the commands that have started it. It has no slots of its own,
// and orders no partitions. A command in a batch job starts one, so that it needs no daemon anywhere. From
// then until the next `up` or `down`, any command that finds no gateway does the same.
#pragma once

#include "libhtcgrid/base/home.hpp"

namespace htcgrid {

/// Whether the home's gateway is temporary, or was when it last ran.
[[nodiscard]] bool has_temporary_gateway(const Home& home);

/// Whether the gateway is expected to vanish without a `down`, because it is temporary or in a batch job.
[[nodiscard]] bool is_gateway_short_lived(const Home& home);

/// Says whether a temporary gateway is enough for this process, whatever kind has run last.
void accept_temporary_gateway(bool is_enough);
[[nodiscard]] bool accepts_temporary_gateway();

/// Starts one for this process, unless a gateway is alive on any host. It takes over from a host that has
/// died.
void start_temporary_gateway(const Home& home);

/// Keeps the temporary gateway on this host running for this process too.
void keep_temporary_gateway(const Home& home);

/// Lets the gateway stop, and waits for that unless another process keeps it. This also happens at exit. A
/// thread that needs the gateway afterwards waits for ever, so only an ending process may call this.
void release_temporary_gateways();

}  // namespace htcgrid
