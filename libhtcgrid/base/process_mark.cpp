#include "libhtcgrid/base/process_mark.hpp"

#include <sys/resource.h>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/process_tree.hpp"

namespace htcgrid {

ProcessMark new_process_mark() {
    // One high bit is always set, so that a mark is never a limit that somebody has really chosen.
    constexpr std::int64_t high_bit = std::int64_t{1} << 62U;
    return ProcessMark{high_bit + std::stoll(random_token().substr(0, 15), nullptr, 16)};
}

bool set_process_mark(ProcessMark mark) {
    rlimit limit{};
    ::getrlimit(RLIMIT_LOCKS, &limit);
    limit.rlim_cur = static_cast<rlim_t>(mark);
    return ::setrlimit(RLIMIT_LOCKS, &limit) == 0;
}

bool kill_marked_processes(ProcessMark mark) {
    bool are_gone = true;
    for (const ProcessStatus& process : ProcessTree{}.all()) {
        if (process.is_zombie) continue;
        const auto its_mark = number_after("Max file locks", read_process_file(process.pid, "limits"));
        if (its_mark != static_cast<std::int64_t>(mark)) continue;
        ::kill(process.pid, SIGKILL);
        are_gone = false;
    }
    return are_gone;
}

}  // namespace htcgrid
