// A campaign's directory at one site, which its nodes see and the director reaches through the front end.
//
//   order-JOB            for that job's agent: a leg's number, when to stop it, and its components there
//   LEG/NAME/            where a component runs
//   LEG/NAME.run, .stop  the scripts that start it and ask it to stop
//   LEG/NAME.seal        the script that checksums its restart files, and prints "ok" or what is wrong
//   LEG/NAME.log, .end   what it has printed, and how it has ended
//   LEG/.stop, .kill     orders for all components
//
// The agent also prints how each component has ended, so that nobody has to poll through ssh.
#pragma once

#include "libhtcgrid/remote/shell.hpp"
#include "workflow/campaign/archive.hpp"
#include "workflow/campaign/scripts.hpp"

namespace htcgrid::workflow::campaign {

/// Each call throws `unavailable` if the site cannot be reached, and `invalid` if something else goes wrong.
class SiteDirectory {
public:
    SiteDirectory(const SiteDefinition& site, std::string directory, const fs::path& sockets,
                  const Archive& archive);

    [[nodiscard]] const std::string& directory() const { return directory_; }

    /// Makes the component's directory, with its scripts, its inputs and the restart files of `restart_leg`.
    /// Those come from this site if they are still here and intact, and otherwise from the archive.
    void prepare(int leg, const Component& component, const ComponentSettings& settings,
                 std::optional<int> restart_leg, const Scripts& scripts) const;
    /// Orders the agent to start these components, and deletes the directories of other legs.
    void start(int leg, JobId agent, Duration length, std::span<const std::string> names) const;
    /// Writes an order for all the leg's components. `word` is "stop" or "kill".
    void order(int leg, std::string_view word) const;
    /// Returns the line in the component's .end file, or an empty string.
    [[nodiscard]] std::string end_of(int leg, const std::string& name) const;
    /// Copies the component's log into the archive, and returns its last lines.
    [[nodiscard]] std::string fetch_log(int leg, const std::string& name) const;
    /// Copies the component's restart files and outputs into the archive. Any failure is thrown as
    /// `unavailable`, since the files are still at the site and the copy can be retried.
    void fetch(int leg, const Component& component, const ComponentSettings& settings) const;
    void clear() const;

private:
    [[nodiscard]] std::string path(int leg, const std::string& name = "") const;
    void send(const fs::path& from, const std::string& words, const std::string& to) const;
    void run_checked(const std::string& script, std::string_view what) const;

    std::string site_;
    std::string directory_;
    Shell shell_;
    const Archive& archive_;
};

}  // namespace htcgrid::workflow::campaign
