// In a shared partition a shepherd runs under its task's account, as the launcher's guest. Neither opens the
// other's files: the guest has its own scratch directory, and files are sent over their connection.
#pragma once

#include <span>
#include <string>

#include "launcher/shepherd/launcher_connection.hpp"
#include "libhtcgrid/base/files.hpp"

namespace htcgrid::node {

/// Transfers the files of one task. Its destructor deletes the guest's copies.
class GuestFiles {
public:
    GuestFiles(fs::path scratch, LauncherConnection& launcher)
        : scratch_{std::move(scratch)}, launcher_{launcher} {}
    GuestFiles(const GuestFiles&) = delete;
    GuestFiles& operator=(const GuestFiles&) = delete;
    ~GuestFiles();

    /// Fetches input files to the paths where any shepherd expects them. This may throw Stopped.
    void fetch(std::span<const std::string> digests);
    /// Sends the result's output files, which are then deleted.
    void send(const wire::Result& result);

private:
    fs::path scratch_;
    LauncherConnection& launcher_;
    std::vector<fs::path> held_;
};

}  // namespace htcgrid::node
