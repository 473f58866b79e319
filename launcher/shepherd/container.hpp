#pragma once

#include "launcher/shepherd/helper_process.hpp"
#include "libhtcgrid/container/runtime.hpp"

namespace htcgrid::node {

/// Fetches the task's image if the node lacks it, and changes the process so that it runs in the container.
[[nodiscard]] container::PreparedContainer put_in_container(TaskProcess& process, const TaskSpec& task,
                                                            const SharedSpec& shared,
                                                            const AttemptSetting& setting,
                                                            const HelperRunner& helpers);

}  // namespace htcgrid::node
