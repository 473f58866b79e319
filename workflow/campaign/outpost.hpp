// A campaign's directory at one site, which its nodes see and the director reaches through the front end.
//
//   order-JOB            for that job's agent: a leg's number, when to stop it, and its components there
//   LEG/NAME/            where a component runs
//   LEG/NAME.run, .stop  the scripts that start it and ask it to stop
//   LEG/NAME.seal        the one that sums its restart files, and prints "ok" or what is wrong
//   LEG/NAME.log, .end   what it has printed, and how it has ended
//   LEG/.stop, .kill     orders for all
//
// The agent also prints each end, so that nobody has to poll through ssh.
#pragma once

#include "libhtcgrid/system/shell.hpp"
#include "workflow/campaign/archive.hpp"
#include "workflow/campaign/scripts.hpp"

namespace htcgrid::workflow::campaign {

/// Each call throws `unavailable` if the site cannot be reached, and `invalid` if something else goes wrong.
class Outpost {
public:
    Outpost(const SiteDefinition& site, std::string directory, const fs::path& sockets,
            const Archive& archive);

    [[nodiscard]] const std::string& directory() const { return directory_; }

    /// With its inputs, and the restart files of leg `set`: from here if they are still here and whole.
    void place(int leg, const Component& component, const Habits& habits, std::optional<int> set,
               const Scripts& scripts) const;
    /// Other legs are deleted.
    void start(int leg, JobId agent, Duration length, std::span<const std::string> names) const;
    /// "stop" or "kill".
    void order(int leg, std::string_view word) const;
    /// The line of its .end file, or nothing.
    [[nodiscard]] std::string end_of(int leg, const std::string& name) const;
    /// Into the archive. Returns its last lines.
    [[nodiscard]] std::string fetch_log(int leg, const std::string& name) const;
    /// Its restart files and outputs, likewise. Any failure is `unavailable`, since they are still there.
    void fetch(int leg, const Component& component, const Habits& habits) const;
    void clear() const;

private:
    [[nodiscard]] std::string path(int leg, const std::string& name = "") const;
    void send(const fs::path& from, const std::string& words, const std::string& to) const;
    void must(const std::string& script, std::string_view what) const;

    std::string site_;
    std::string directory_;
    Shell shell_;
    const Archive& archive_;
};

}  // namespace htcgrid::workflow::campaign
