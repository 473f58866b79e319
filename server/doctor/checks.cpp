#include "server/doctor/checks.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <openssl/ssl.h>

#include "controller/scheduler_client.hpp"
#include "controller/tracker.hpp"
#include "libhtcgrid/auth/grid_map.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/doctor/files.hpp"
#include "libhtcgrid/model/stages.hpp"
#include "libhtcgrid/store/database_facts.hpp"
#include "libhtcgrid/store/sites.hpp"
#include "server/api/authenticator.hpp"
#include "workflow/condor/tasks.hpp"

namespace htcgrid::server {
namespace {

using namespace doctor;

/// Returns an empty chain if the server there does not speak TLS. Throws if nothing answers.
auth::Chain certificates_shown_at(const Address& address) {
    constexpr int timeout_seconds = 5;
    const Fd socket = connect_to(address, timeout_seconds);
    const Owned<SSL_CTX, SSL_CTX_free> context{SSL_CTX_new(TLS_client_method())};
    const Owned<SSL, SSL_free> connection{SSL_new(context.get())};
    SSL_set_fd(connection.get(), socket.get());
    SSL_connect(connection.get());  // It may fail for want of a certificate of ours, after showing its own.
    return auth::peer_chain(connection.get());
}

void check_grid_map(Findings& findings, const fs::path& file) {
    try_check(findings, "grid-mapfile", R"(write it, with lines like: "/O=Grid/CN=Ann Smith" ann)", [&] {
        const auth::GridMap map{read_file(file, limits::grid_map_bytes)};
        if (map.problems().empty()) findings.push_back(good("grid-mapfile", file));
        for (const std::string& problem : map.problems()) {
            findings.push_back(warning("grid-mapfile", fmt::format("{}, {}", file.native(), problem),
                                       "correct that line, which maps nobody"));
        }
    });
}

}  // namespace

Findings check_node_programs() {
    const std::string launcher = "htcgrid-launcher";
    return {check_program(launcher, launcher), check_program(workflow::node_program, launcher),
            check_program(stage_program, launcher)};
}

bool check_database(Findings& findings, db::Connection& connection, const std::string& init) {
    try {
        const DatabaseFacts facts = store::describe_database(connection);
        append(findings, judge_database(facts, init));
        return facts.schema == facts.own_schema;
    } catch (const Error& error) {
        findings.push_back(
            fault("database", error.what(), remedy_for_database(error.what(), account_of(::geteuid()).name)));
        return false;
    }
}

std::vector<SiteDefinition> all_sites(const Settings& settings, db::Connection& connection) {
    std::vector<SiteDefinition> sites = settings.sites;
    for (const SiteInfo& site : store::read_sites(connection)) {
        const bool is_listed = std::ranges::count(sites, site.name, &SiteDefinition::name) > 0;
        if (site.definition && !site.is_from_file && !is_listed) sites.push_back(*site.definition);
    }
    return sites;
}

Findings check_schedulers(const std::vector<SiteDefinition>& sites, const fs::path& connections) {
    Findings findings;
    for (const SiteDefinition& site : sites) {
        const std::string check = "site " + site.name;
        try_check(findings, check,
                  "make sure that its scheduler answers on this host, or correct its settings", [&] {
                      const auto queue =
                          controller::SchedulerClient{site, {.connections = connections}, {}}.describe();
                      const SiteInfo shape =
                          controller::resolve_site(site, queue.value_or(controller::QueueDescription{}));
                      const std::string size =
                          shape.is_guessed ? "an unknown size" : count_of(shape.node.cores, "core");
                      findings.push_back(
                          good(check, fmt::format("its scheduler answers, with nodes of {}; 'htcgrid site "
                                                  "test {}' tries them",
                                                  size, site.name)));
                  });
    }
    return findings;
}

auth::Chain check_grid_files(Findings& findings, const fs::path& directory, const GridSettings& settings) {
    const std::string& host_name = settings.host_name;
    const GridSecurity security{directory};
    const std::string check = "host certificate";
    auth::Chain chain;
    try_check(
        findings, check, "put it and its key there, without a passphrase, for the gateway to read", [&] {
            chain = auth::load_credential(security.host_certificate(), security.host_key()).chain;
            append(findings, check_credential(chain, security.host_key(), CredentialOwner::host));
            if (auth::is_for_host(chain.front(), host_name)) return;
            findings.push_back(fault(check,
                                     fmt::format("it is not for {}, so clients will distrust it", host_name),
                                     "set grid.host_name to a host name that the certificate is for"));
        });
    append(findings, check_authorities(security.authorities()));
    if (settings.rules.empty() || fs::exists(security.grid_map()))
        check_grid_map(findings, security.grid_map());
    check_mapping_rules(findings, directory, settings.rules);
    return chain;
}

PortFacts probe_port(const Address& address, const auth::Chain& own) {
    PortFacts port{.address = to_string(address)};
    try {
        const auth::Chain shown = certificates_shown_at(address);
        port.shows_our_certificate =
            !shown.empty() && !own.empty() && X509_cmp(shown.front().get(), own.front().get()) == 0;
    } catch (const Error& error) {
        port.connect_error = error.what();
    }
    return port;
}

}  // namespace htcgrid::server
