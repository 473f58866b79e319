// Copies a task's `url_inputs` and `url_outputs`, by htcgrid-stage, with the task's variables and proxy.
#pragma once

#include "launcher/shepherd/helper_process.hpp"

namespace htcgrid::node {

/// Throws if a file cannot be copied.
void fetch_url_inputs(const TaskSpec& task, const TaskProcess& process, const HelperRunner& helpers);

/// Fails a successful `result` if a file cannot be copied.
void send_url_outputs(const TaskSpec& task, const TaskProcess& process, const HelperRunner& helpers,
                      wire::Result& result);

}  // namespace htcgrid::node
