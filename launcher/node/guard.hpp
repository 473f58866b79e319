// A launcher's guard is a small process that waits for the launcher to die. It then kills whatever the tasks
// have left, and tells a dispatcher. So the tasks can run again at once, and not only after the time
// offline_limit.
#pragma once

#include <string_view>

#include "libhtcgrid/system/process.hpp"
#include "libhtcgrid/system/process_mark.hpp"

namespace htcgrid::node {

/// The launcher's executable is a guard when this is its name. Its arguments are the ticket and the mark, and
/// its descriptor 3 is a socket whose other end only the launcher has.
inline constexpr std::string_view guard_name = "htcgrid-guard";

/// How each token of the launcher with that mark begins.
[[nodiscard]] std::string token_prefix_of(ProcessMark mark);

class Guard {
public:
    /// It must be started before this process takes the mark or adopts orphans, since it is not one of the
    /// tasks.
    Guard(const fs::path& ticket, ProcessMark mark);

    /// Lets it exit without doing anything.
    void dismiss() const;

private:
    Fd socket_;
};

int run_guard(const fs::path& ticket_file, const std::string& mark_text);

}  // namespace htcgrid::node
