#include "libhtcgrid/doctor/judgements.hpp"

#include <sys/stat.h>

#include <fmt/format.h>

#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::doctor {
namespace {

using namespace std::chrono_literals;

constexpr int oldest_postgres = 15;
/// This many connections are enough for one copy of each service and a few sites.
constexpr int least_connections = 35;

bool mentions(std::string_view text, std::string_view words) {
    return text.find(words) != std::string_view::npos;
}

Finding judge_schema(const DatabaseFacts& database, const std::string& init) {
    const std::size_t own_schema = database.own_schema;
    const std::string versions = fmt::format("the tables have version {}, and this htcgrid uses version {}",
                                             database.schema, own_schema);
    if (database.schema == own_schema) return good("tables", fmt::format("version {}", own_schema));
    if (database.schema > own_schema) return fault("tables", versions, "upgrade htcgrid on this host");
    if (!database.may_create_tables) {
        return fault("tables", "htcgrid's database role may not create tables in this database",
                     "make it the owner: ALTER DATABASE name OWNER TO role");
    }
    if (database.schema == 0) return fault("tables", "the database has no tables yet", init);
    return warning("tables", versions, "restart the services; the first one to start migrates the tables");
}

}  // namespace

Finding judge_program(const ProgramFacts& program, std::string_view own_version) {
    const auto& [name, package, path, status, answer] = program;
    if (path.empty()) {
        return fault(name, "it is neither beside this program nor on the PATH",
                     fmt::format("install the package {}, or all of htcgrid in one directory", package));
    }
    if (status != 0) {
        return fault(name, fmt::format("{} does not start: {}", path, answer),
                     fmt::format("reinstall {}, which brings the libraries that it needs", package));
    }
    if (answer == fmt::format("{} {}", name, own_version))
        return good(name, fmt::format("{}, {}", own_version, path));
    return fault(name,
                 fmt::format("{} is {}, but this program is of release {}", path, quote(answer), own_version),
                 "install the same release of all of htcgrid");
}

Finding judge_switch(const SwitchFacts& program) {
    const std::string check = "htcgrid-switch";
    const std::string remedy =
        fmt::format("as root, chown root:htcgrid {0} && chmod 4750 {0}", shell_quote(program.path));
    if (program.is_on_nosuid_mount) {
        return fault(check, program.path + " is on a file system that is mounted nosuid",
                     "install htcgrid on another file system");
    }
    if (program.owner != 0 || (program.mode & S_ISUID) == 0)
        return fault(check, program.path + " is not set-uid root", remedy);
    if (!program.is_of_service_group || (program.mode & S_IXGRP) == 0)
        return fault(check, program.path + " cannot be run by the group htcgrid", remedy);
    if ((program.mode & (S_IWGRP | S_IWOTH | S_IXOTH)) != 0)
        return fault(check, program.path + " can be changed or run by more users than it should", remedy);
    return good(check, "set-uid root, for the group htcgrid alone");
}

Findings judge_database(const DatabaseFacts& database, const std::string& init) {
    const std::string server = fmt::format("PostgreSQL {} answers", database.major);
    if (database.major < oldest_postgres)
        return {fault("database", server, fmt::format("upgrade it to {} or later", oldest_postgres))};
    Findings findings{good("database", server)};
    if (!database.has_fsync) {
        findings.push_back(fault("database", "fsync is off, so a crash of its host can lose jobs",
                                 "set fsync = on in postgresql.conf, and reload"));
    }
    if (!database.has_autovacuum) {
        findings.push_back(warning("database", "autovacuum is off, so dispatch will grow slow",
                                   "set autovacuum = on in postgresql.conf, and reload"));
    }
    if (database.max_connections < least_connections) {
        findings.push_back(warning(
            "database", fmt::format("it takes only {}", count_of(database.max_connections, "connection")),
            fmt::format("raise max_connections in postgresql.conf to {} or more, and restart it",
                        least_connections)));
    }
    findings.push_back(judge_schema(database, init));
    return findings;
}

std::string remedy_for_database(std::string_view message, const std::string& account) {
    const bool is_absent = mentions(message, "does not exist");
    if (is_absent && mentions(message, "role \""))
        return fmt::format("as postgres, createuser {0} && createdb -O {0} htcgrid", account);
    if (is_absent) return fmt::format("as postgres, createdb -O {} with that name", account);
    if (mentions(message, "pooler")) return "give PostgreSQL's own host and port in the setting database";
    if (mentions(message, "password"))
        return fmt::format("put the password into ~{}/.pgpass, with mode 600", account);
    if (mentions(message, "pg_hba.conf") || mentions(message, "authentication"))
        return fmt::format("admit {} from this host in PostgreSQL's pg_hba.conf", account);
    return "start PostgreSQL, or correct the setting database";
}

Findings judge_credential(const CredentialFacts& credential) {
    const bool is_of_host = credential.is_of_host;
    const std::string check = is_of_host ? "host certificate" : "proxy";
    const std::string renew = is_of_host
                                  ? "get a new one from your CA; the gateway loads it without a restart"
                                  : "make a new one with grid-proxy-init";
    const Duration left = credential.time_left;
    const Duration warning_period = is_of_host ? 30 * 24h : 1h;
    const std::string validity = fmt::format("{} is good for {}", credential.subject, format_duration(left));
    Findings findings;
    if (left <= 0s) {
        findings.push_back(fault(
            check, fmt::format("{} expired {} ago", credential.subject, format_duration(-left)), renew));
    } else {
        findings.push_back(left < warning_period ? warning(check, validity, renew) : good(check, validity));
    }
    // A host's key may be root's, for the service to read through its group.
    if ((credential.key_mode & (is_of_host ? S_IRWXO : S_IRWXO | S_IRWXG)) != 0) {
        findings.push_back(
            fault(check, fmt::format("the key in {} is open to other users", credential.key_path),
                  fmt::format("chmod {} {}", is_of_host ? "o=" : "600", shell_quote(credential.key_path))));
    }
    return findings;
}

Findings judge_authorities(const AuthorityFacts& authorities) {
    if (authorities.count == 0) {
        return {fault("CAs", fmt::format("no CA certificate can be read in {}", authorities.directory),
                      "put each CA there as HASH.0, with its HASH.signing_policy")};
    }
    Findings findings{good("CAs", fmt::format("{} in {}", authorities.count, authorities.directory))};
    const auto warn_of = [&](const std::vector<std::string>& files, const char* flaw, const char* remedy) {
        if (!files.empty())
            findings.push_back(warning("CAs", fmt::format("{}: {}", flaw, fmt::join(files, ", ")), remedy));
    };
    warn_of(authorities.expired, "expired", "replace or remove them");
    warn_of(authorities.without_policy, "without a signing policy, so that their users are refused",
            "install each one's HASH.signing_policy");
    warn_of(authorities.stale_crls, "stale revocation lists, so that their CAs' users are refused",
            "fetch them anew, as with fetch-crl");
    return findings;
}

Finding judge_port(const std::string& check, const std::string& role, const PortFacts& port) {
    if (port.connect_error) {
        return fault(check, *port.connect_error,
                     fmt::format("start the {0} on that host, as with 'systemctl start htcgrid-{0}'; if it "
                                 "runs, see its log and any firewall",
                                 role));
    }
    if (port.shows_our_certificate) return good(check, port.address + " answers, with our certificate");
    return fault(check, fmt::format("what listens on {} does not have our certificate", port.address),
                 fmt::format("if that is another program, choose another port; if it is a {}, give it this "
                             "host's keys and restart it",
                             role));
}

Finding judge_refusal(const ErrorText& refusal) {
    const char* const usual_remedy =
        "get a new proxy or token from a source that the gateway trusts, or ask its administrator";
    return fault("account", ErrorText{refusal.subject, refusal.cause}.message(),
                 refusal.remedy.empty() ? usual_remedy : refusal.remedy);
}

Findings judge_gateway(const Overview& view, std::string_view own_version) {
    Findings findings;
    if (view.version != own_version) {
        findings.push_back(warning(
            "gateway",
            fmt::format("it is of release {}, but this program is of release {}", view.version, own_version),
            "upgrade the older of the two, or restart the gateway if it has already been upgraded"));
    }
    if (view.problem) {
        findings.push_back(fault("partitions", *view.problem,
                                 "for details, run 'htcgrid partitions --all' and 'htcgrid site test'"));
    }
    for (const std::string& text : view.warnings)
        findings.push_back(
            warning("gateway", text, "ask the administrator of the gateway's database to fix this"));
    return findings;
}

Findings judge_sites(std::span<const SiteInfo> sites) {
    const std::string ask = "an administrator should run 'htcgrid doctor --config FILE'";
    Findings findings;
    for (const SiteInfo& site : sites) {
        const std::string check = "site " + site.name;
        if (site.problem) {
            findings.push_back(fault(check, *site.problem, ask));
        } else if (!site.is_checked) {
            findings.push_back(warning(check, "no controller has asked its scheduler yet", ask));
        } else if (site.is_open()) {
            findings.push_back(
                good(check, fmt::format("{}, {} a node", site.scheduler, count_of(site.node.cores, "core"))));
        }
    }
    if (findings.empty()) findings.push_back(warning("sites", "there is no site, so jobs will wait", ask));
    return findings;
}

}  // namespace htcgrid::doctor
