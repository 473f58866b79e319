// Finds the descendants of a launcher after it and its shepherds have died, when no parent links them to it.
//
// The launcher sets its soft limit on file locks to a random number, its mark. Linux has not enforced that
// limit since 2.4, and every descendant inherits it, whatever it does with its session or its environment.
#pragma once

#include <cstdint>

namespace htcgrid {

enum class ProcessMark : std::int64_t {};

[[nodiscard]] ProcessMark new_process_mark();

/// Marks this process and those that it starts from now on. It fails if the hard limit on locks is too low.
[[nodiscard]] bool set_process_mark(ProcessMark mark);

/// Sends SIGKILL to every process with that mark. Returns whether there was none left to send it to.
[[nodiscard]] bool kill_marked_processes(ProcessMark mark);

}  // namespace htcgrid
