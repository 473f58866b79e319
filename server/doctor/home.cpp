// The doctor of personal mode.
#include <sys/stat.h>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host_record.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "server/doctor/checks.hpp"
#include "server/doctor/doctor.hpp"
#include "server/personal/copies.hpp"
#include "server/personal/host_ownership.hpp"
#include "server/personal/logout.hpp"
#include "server/personal/postgres.hpp"
#include "server/personal/state_files.hpp"

namespace htcgrid::server {
namespace {

using namespace doctor;

/// Throws unless we could keep a home there.
Finding check_home_directory(const Home& home) {
    // This is enough for a new database and its write-ahead log.
    constexpr std::int64_t minimum_free_space = 200 * mebibyte;
    fs::path ancestor = home.root();
    while (!fs::exists(ancestor)) ancestor = ancestor.parent_path();
    if (::access(ancestor.c_str(), W_OK | X_OK) != 0) fail_on_file("write to", ancestor);
    if (!fs::is_directory(ancestor)) fail_on_file("write to", ancestor, ENOTDIR);
    if (struct stat run{}; ::stat(home.run().c_str(), &run) == 0 && run.st_uid != ::geteuid())
        refuse("{} is another user's home", quote(home.root().native()));
    const auto room = static_cast<std::int64_t>(fs::space(ancestor).available);
    const std::string detail = fmt::format("{}, with {} free", home.root().native(), format_size(room));
    return room >= minimum_free_space
               ? good("home", detail)
               : warning("home", detail, "make room, or set HTCGRID_HOME to a larger disk");
}

void check_own_grid_listeners(Findings& findings, const Home& home, const GridSettings& grid) {
    const auto config = read_grid_config(home);
    if (!config) return;
    check_grid_files(findings, config->security, grid);
    if (const auto failure = read_failure(home); failure && !fs::exists(home.grid_exports()))
        findings.push_back(
            fault("grid endpoints", failure->what(), "fix the cause, and run 'htcgrid up --grid'"));
}

}  // namespace

Findings examine_credential_at_home(const std::string& content, const Home& home) {
    const auto config = read_grid_config(home);
    if (!config) refuse("the grid endpoints are closed", Remedy{"run 'htcgrid up --grid' first"});
    db::Connection connection{try_read_file(home.conninfo()).value_or("")};
    const auto check_account = [](const std::string& account) {
        if (account != account_of(::geteuid()).name)
            refuse("a personal gateway runs tasks only as its owner, and not as {}", quote(account));
    };
    return explain_credential(content, {read_settings(home.settings()).grid, config->security,
                                        read_port(home, ListenerKind::https).value_or(default_https_port),
                                        home.is_up() ? &connection : nullptr, check_account});
}

Findings examine_home(const Home& home) {
    Findings findings = check_node_programs();
    if (const auto host = other_host(home)) {
        const std::string detail =
            fmt::format("the one in {} runs on {}", quote(home.root().native()), *host);
        findings.push_back(is_still_active(home, activity_stamp(home))
                               ? good("host", detail + "; run 'htcgrid doctor' there for its other checks")
                               : fault("host", detail + ", which shows no sign of life",
                                       "if that host is gone, run 'htcgrid up --take-over'"));
        return findings;
    }
    if (const auto problem = plan_for_logout().problem)
        findings.push_back(
            warning("logout", "the gateway stops at logout, since " + *problem, logout_remedy));
    bool is_up = false;
    const bool has_home = try_check(findings, "home", "set HTCGRID_HOME to a directory of your own", [&] {
        findings.push_back(check_home_directory(home));
        is_up = home.is_up();
    });
    if (!has_home) return findings;
    if (const auto copy = running_copy(home)) {
        findings.push_back(fault("copies",
                                 fmt::format("a copy of this home runs in {}", quote(copy->root().native())),
                                 "use that one, or stop it with 'htcgrid down'"));
    }
    Settings settings;
    try_check(findings, "settings", "correct that line; 'man htcgrid.toml' has the settings", [&] {
        settings = read_settings(home.settings());
        findings.push_back(
            good("settings", fs::exists(home.settings()) ? home.settings().native() : "the defaults"));
    });
    try_check(findings, "PostgreSQL",
              "install PostgreSQL where any account can run it, with its initdb on the PATH",
              [&] { findings.push_back(good("PostgreSQL", postgres_program(home))); });
    std::vector<SiteDefinition> sites = settings.sites;
    if (is_up) {
        db::Connection connection{try_read_file(home.conninfo()).value_or("")};
        const std::string restart =
            "run 'htcgrid up'; if that fails, see the logs in " + home.logs().native();
        if (try_check(findings, "database", restart, [&] { connection.run_script("select"); }) &&
            check_database(findings, connection, restart))
            sites = all_sites(settings, connection);
        check_own_grid_listeners(findings, home, settings.grid);
    }
    append(findings, check_schedulers(sites, home.connections()));
    return findings;
}

}  // namespace htcgrid::server
