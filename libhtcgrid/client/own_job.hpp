// A task adds to its own job through its launcher (see launcher/node/addition_forwarder.hpp).
#pragma once

#include <htcgrid/job.hpp>

#include "libhtcgrid/json/messages.hpp"

namespace htcgrid::api {

/// Whether this process belongs to a task of that job.
[[nodiscard]] bool is_own_job(JobId job);

/// Waits for as long as the launcher is out of contact with the gateway.
[[nodiscard]] AddedTasks add_to_own_job(JobId job, const NewTasks& tasks);

}  // namespace htcgrid::api
