// Stops a lasting gateway that was started in a batch job, once that job has ended. Some schedulers lose
// track of daemons, and the gateway would then run its tasks on a node that is no longer the user's.
#pragma once

#include "libhtcgrid/base/home.hpp"

namespace htcgrid::server {

/// Starts a process that calls `watch_batch_job`, if the gateway has been started on a batch job's node.
void start_watching_batch_job(const Home& home);

/// Returns once the gateway has stopped, or has been told to.
void watch_batch_job(const Home& home);

}  // namespace htcgrid::server
