// Shell scripts that the command line runs by itself, here or on a site's front end, with the user's
// terminal.
#pragma once

#include "libhtcgrid/api/gateway.hpp"
#include "libhtcgrid/system/ssh.hpp"

namespace htcgrid::cli {

/// Starts a personal gateway if need be. Throws if there is no such site.
[[nodiscard]] SiteDefinition batch_site_named(api::Gateway& gateway, const std::string& name);

class Shell {
public:
    /// This machine's, in the current directory.
    Shell() = default;
    /// In the home on that site's front end. It logs in now, asking on the terminal if it must, and the
    /// gateway then uses the same connection.
    Shell(api::Gateway& gateway, const SiteDefinition& site);

    /// With these as its standard input and output, or ours for -1. Its standard error is ours.
    [[nodiscard]] pid_t start(const std::string& script, int in, int out = -1) const;
    /// Returns its exit status. Throws if the connection is lost.
    [[nodiscard]] int await(pid_t child) const;
    [[nodiscard]] int run(const std::string& script) const;

private:
    std::optional<Ssh> ssh_;
    std::string host_;
    bool starts_at_home_ = false;
};

/// For a site that is about to be checked, which is then the one to say what is wrong. Without a
/// terminal it only passes on our agent.
void offer_login(api::Gateway& gateway, const SiteDefinition& site);

}  // namespace htcgrid::cli
