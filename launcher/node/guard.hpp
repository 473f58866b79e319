// A launcher's guard is a small process that waits for the launcher to die. It then kills what is left of the
// tasks, and reports the death to a dispatcher. So the tasks can run again at once, without waiting for
// offline_limit.
#pragma once

#include <string_view>

#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/base/process_mark.hpp"

namespace htcgrid::node {

/// The launcher's executable is a guard when this is its name. Its arguments are the ticket and the mark, and
/// its descriptor 3 is a socket whose other end only the launcher has.
inline constexpr std::string_view guard_name = "htcgrid-guard";

/// Returns the prefix of every token of the launcher with that mark.
[[nodiscard]] std::string token_prefix_of(ProcessMark mark);

class Guard {
public:
    /// Starts the guard. This must happen before the launcher takes the mark or adopts orphans, or the guard
    /// would count as one of the tasks.
    Guard(const fs::path& ticket, ProcessMark mark);

    /// Lets the guard exit without doing anything.
    void dismiss() const;

private:
    Fd socket_;
};

int run_guard(const fs::path& ticket_file, const std::string& mark_text);

}  // namespace htcgrid::node
