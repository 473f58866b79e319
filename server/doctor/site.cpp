// The doctor of site mode.
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <cstdlib>

#include "libhtcgrid/auth/membership.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/lock.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/switch_policy.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/store/database_facts.hpp"
#include "server/doctor/checks.hpp"
#include "server/doctor/doctor.hpp"
#include "server/service_setup.hpp"

namespace htcgrid::server {
namespace {

using namespace doctor;
using namespace std::chrono_literals;

void become_service() {
    const auto account = find_account(service_group);
    if (!account) refuse("there is no account htcgrid");
    if (::initgroups(account->name.c_str(), account->gid) != 0 || ::setgid(account->gid) != 0 ||
        ::setuid(account->uid) != 0)
        refuse("cannot become htcgrid: {}", error_text());
    ::setenv("HOME", account->home.c_str(), 1);  // libpq looks there for a password.
}

/// Returns false if this account would not see what the services see.
bool check_account(Findings& findings) {
    const std::string add = "as root, useradd --system --user-group --create-home htcgrid";
    if (::geteuid() == 0 && !try_check(findings, "account", add, become_service)) return false;
    const Account own = account_of(::geteuid());
    if (!has_group(groups_of(own.name.c_str(), own.gid), service_group)) {
        findings.push_back(fault("account", own.name + " is not in the group htcgrid",
                                 "run this as root, or under the services' account"));
        return false;
    }
    findings.push_back(find_group(user_group) ? good("account", "checking as " + own.name)
                                              : fault("account", "there is no group htcgrid-users",
                                                      "as root, groupadd htcgrid-users, and add the users"));
    return true;
}

Finding check_switch_program() {
    const fs::path beside = fs::read_symlink("/proc/self/exe").replace_filename(switch_program);
    const fs::path path = fs::exists(beside) ? beside : sibling_program(switch_program);
    struct stat file{};
    struct statvfs mount{};
    if (::stat(path.c_str(), &file) != 0 || ::statvfs(path.c_str(), &mount) != 0) fail_on_file("read", path);
    return judge_switch({.path = path,
                         .owner = file.st_uid,
                         .mode = file.st_mode,
                         .is_of_service_group = find_group(service_group) == file.st_gid,
                         .is_on_nosuid_mount = (mount.f_flag & ST_NOSUID) != 0});
}

/// Returns the dispatchers' certificate, or none if it cannot be read.
auth::Chain check_secrets(Findings& findings, const Secrets& secrets, const std::string& init) {
    const std::string& path = secrets.directory.native();
    auth::Chain chain;
    try_check(findings, "secrets", init + "; or copy them from the host where that was done", [&] {
        if (!secrets.is_complete()) refuse("they cannot be read in {}", path);
        chain = auth::read_chain(secrets.dispatcher_identity().certificate);
        const bool is_private = (fs::status(path).permissions() & fs::perms::others_all) == fs::perms::none;
        findings.push_back(
            is_private ? good("secrets", path)
                       : fault("secrets", path + " is open to others", "chmod -R go= " + shell_quote(path)));
    });
    return chain;
}

void check_dispatchers(Findings& findings, const std::vector<Address>& addresses, const auth::Chain& own) {
    for (const Address& address : addresses) {
        const std::vector<IpAddress> numbers = resolve_host(address.host);
        if (numbers.empty()) {
            findings.push_back(fault("dispatcher", "there is no host " + quote(address.host),
                                     "correct the setting dispatchers"));
            continue;
        }
        findings.push_back(judge_port("dispatcher", "dispatcher", probe_port(address, own)));
        if (std::ranges::all_of(numbers, is_loopback)) {
            findings.push_back(warning("dispatcher",
                                       address.host + " is loopback, which no other node reaches",
                                       "in the setting dispatchers, give an address that the nodes reach"));
        }
    }
}

Finding check_controller(db::Connection& connection) {
    // A controller may have only just been started.
    return poll_until([&] { return store::has_leader(connection, "controller"); }, 1s)
               ? good("controller", "one leads")
               : fault("controller", "no controller is active, so no partition is ordered",
                       "start one, as with 'systemctl start htcgrid-controller'; if one runs, see its log");
}

/// Returns false if no gateway answers, which is normal on a host that has only other roles.
bool check_gateway(Findings& findings, const fs::path& socket) {
    if (!RoleLock::holder(socket.native() + ".lock")) {
        findings.push_back(warning("gateway", "no gateway listens on " + socket.native(),
                                   "if users log in here, start one: systemctl start htcgrid-gateway"));
        return false;
    }
    return try_check(findings, "gateway", "see its log, as with 'journalctl -u htcgrid-gateway'", [&] {
        api::Gateway gateway{api::SiteSocket{socket}};
        gateway.transport().set_deadline(Clock::now() + 15s);
        const Overview view = gateway.info();
        findings.push_back(good("gateway", "it answers at HTCGRID_URL=unix:" + socket.native()));
        append(findings, judge_gateway(view, version()));
    });
}

void check_grid_listeners(Findings& findings, const Settings& settings, bool has_gateway) {
    const ServiceSettings& service = settings.service;
    if (!service.grid_security) return;
    const auth::Chain host = check_grid_files(findings, *service.grid_security, settings.grid);
    const auto check = [&](const char* protocol, std::uint16_t port) {
        const PortFacts facts = probe_port({settings.grid.listen, port}, host);
        // With no gateway here, a port is worth a line only if another program has taken it.
        if (has_gateway || !facts.connect_error) findings.push_back(judge_port(protocol, "gateway", facts));
    };
    check("HTTPS", service.https_port);
    if (service.gram_port) check("GRAM5", *service.gram_port);
}

}  // namespace

Findings examine_credential_at_site(const std::string& content, const fs::path& settings_file) {
    if (Findings findings; !check_account(findings)) return findings;
    const Settings settings = read_site_settings(settings_file);
    if (!settings.service.grid_security)
        refuse("the grid endpoints are closed", Remedy{"set grid.security first"});
    db::Connection connection{settings.service.database};
    const auto check_membership = [](const std::string& account) {
        if (!auth::UserGroup{}.admits(account))
            refuse("the account {} is not in the group htcgrid-users", quote(account));
    };
    return explain_credential(content, {settings.grid, *settings.service.grid_security,
                                        settings.service.https_port, &connection, check_membership});
}

Findings examine_site(const fs::path& settings_file) {
    Findings findings;
    if (!check_account(findings)) return findings;
    append(findings, check_node_programs());
    try_check(findings, switch_program, "install the package htcgrid-launcher",
              [&] { findings.push_back(check_switch_program()); });
    Settings settings;
    if (!try_check(findings, "settings", "correct that; 'man htcgrid.toml' has the settings",
                   [&] { settings = read_site_settings(settings_file); }))
        return findings;
    findings.push_back(good("settings", settings_file));

    const std::string init = fmt::format("runuser -u {} -- htcgridd init --config {}",
                                         account_of(::geteuid()).name, shell_quote(settings_file.native()));
    const auth::Chain dispatcher = check_secrets(findings, {settings.service.secrets}, init);
    std::vector<SiteDefinition> sites = settings.sites;
    if (db::Connection connection{settings.service.database}; check_database(findings, connection, init)) {
        sites = all_sites(settings, connection);
        findings.push_back(check_controller(connection));
    }
    check_dispatchers(findings, settings.service.dispatchers, dispatcher);
    check_grid_listeners(findings, settings, check_gateway(findings, settings.service.socket));
    append(findings, check_schedulers(sites));
    if (sites.empty()) {
        findings.push_back(warning("sites", "there is no site, so jobs will wait",
                                   "add a [site.NAME] to the settings, and restart the controller"));
    }
    return findings;
}

}  // namespace htcgrid::server
