// The one thing that htcgrid-switch does as a user who is not in htcgrid-users: it cancels a batch job that
// htcgrid has left behind. The caller chooses neither the program nor anything that could make it run code.
#pragma once

#include <string_view>

namespace htcgrid {

/// Whether the name is one that htcgrid gives to its batch jobs: "htc" and 12 hexadecimal digits.
[[nodiscard]] bool is_partition_tag(std::string_view name);

/// A shell script that cancels the batch job named $1 of the user $2. It is null if the scheduler has no way.
[[nodiscard]] const char* cancel_script(std::string_view scheduler);

/// Runs the script in place of this process, with only those of our variables that name what root controls.
/// It returns only if that fails.
void run_cancel_script(const char* script, const char* tag, const char* user);

}  // namespace htcgrid
