// The files through which the commands in a batch job share one process, `htcgridd allocation`, that runs
// launchers on all of its nodes. That process ends, and removes the directory, when the last command has
// left.
#pragma once

#include "libhtcgrid/base/batch_job.hpp"
#include "libhtcgrid/base/home.hpp"
#include "libhtcgrid/base/lock.hpp"
#include "libhtcgrid/base/process_list.hpp"

namespace htcgrid {

class AllocationDirectory {
public:
    AllocationDirectory(const Home& home, const EnclosingBatchJob& job);

    /// Makes the directory if need be, and waits for its lock. A command holds that while it joins, and the
    /// launchers' supervisor holds it from finding no command until it has ended.
    [[nodiscard]] RoleLock lock() const;

    [[nodiscard]] const fs::path& path() const { return path_; }
    /// The note of each command is its site.
    [[nodiscard]] ProcessList commands() const { return ProcessList{path_ / "commands"}; }
    /// It holds the identity of the supervisor's process.
    [[nodiscard]] fs::path supervisor() const { return path_ / "supervisor"; }
    [[nodiscard]] fs::path ticket() const { return path_ / "ticket"; }
    [[nodiscard]] fs::path log() const { return path_ / "log"; }
    /// It exists once the launchers have connected. Its first line describes them, and each other is a site
    /// that they serve.
    [[nodiscard]] fs::path ready() const { return path_ / "ready"; }
    /// It exists if the launchers have left while commands still need them, and says why.
    [[nodiscard]] fs::path outcome() const { return path_ / "outcome"; }

private:
    fs::path path_;
};

}  // namespace htcgrid
