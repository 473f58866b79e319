// In a shared partition a shepherd runs under its task's account, as the launcher's guest. Neither opens a
// file of the other's: the guest has a scratch directory of its own, and files travel over the leash.
#pragma once

#include <span>
#include <string>

#include "launcher/shepherd/leash.hpp"
#include "libhtcgrid/system/files.hpp"

namespace htcgrid::node {

/// For one task. The files that it has fetched go when it does.
class GuestFiles {
public:
    GuestFiles(fs::path scratch, Leash& leash) : scratch_{std::move(scratch)}, leash_{leash} {}
    GuestFiles(const GuestFiles&) = delete;
    GuestFiles& operator=(const GuestFiles&) = delete;
    ~GuestFiles();

    /// Into the places where a launcher's own shepherd finds them. May throw Stopped.
    void fetch(std::span<const std::string> digests);
    /// The result's files, which are then deleted.
    void send(const wire::Result& result);

private:
    fs::path scratch_;
    Leash& leash_;
    std::vector<fs::path> held_;
};

}  // namespace htcgrid::node
