// The command doctor. It checks what a client can see, and leaves the checks that need a service's
// credentials to htcgridd.
#include <dlfcn.h>

#include "cli/commands/gateway_commands.hpp"
#include "libhtcgrid/base/command.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host_record.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/config/settings.hpp"
#include "libhtcgrid/doctor/files.hpp"
#include "libhtcgrid/doctor/judgements.hpp"
#include "libhtcgrid/json/json.hpp"

namespace htcgrid::cli {
namespace {

using doctor::Findings;

void run_server_checks(Findings& findings, const std::vector<std::string>& options) {
    findings.push_back(doctor::check_program("htcgridd", "htcgrid-server"));
    if (findings.back().verdict == doctor::Verdict::fault) return;
    // Only our own variables tell whether this login session would end a personal gateway.
    Command command{.words = {sibling_program("htcgridd"), "doctor", "--json"},
                    .environment = options.empty() ? own_environment() : service_environment(),
                    .timeout = std::chrono::minutes{30}};
    command.words.insert(command.words.end(), options.begin(), options.end());
    command.environment.insert(command.environment.begin(),
                               "HTCGRID_HOME=" + Home::from_environment().root().native());
    doctor::try_check(findings, "htcgridd", "run 'htcgridd doctor' to see at which check it stops", [&] {
        const CommandResult result = run_command(command);
        if (result.out.empty())
            refuse("its checks ended with status {}: {}", result.status, trim(result.err));
        doctor::append(findings, api::parse_reply<doctor::Report>(result.out).findings);
    });
}

/// Returns the gateway's overview, or nothing if the gateway does not answer or refuses this user.
std::optional<Overview> check_gateway(Findings& findings, const api::Destination& destination,
                                      const std::string& place, const std::string& remedy) {
    std::optional<Overview> view;
    doctor::try_check(findings, "gateway", remedy, [&] {
        api::Gateway gateway{destination};
        gateway.transport().set_deadline(Clock::now() + std::chrono::seconds{15});
        findings.push_back(
            doctor::good("gateway", fmt::format("{} answers at {}", gateway.load().version, place)));
        try {
            findings.push_back(doctor::good("account", "your tasks run as " + gateway.account().name));
            view = gateway.info();
            doctor::append(findings, doctor::judge_gateway(*view, version()));
        } catch (const Error& error) {
            if (error.kind() != ErrorKind::forbidden) throw;
            findings.push_back(doctor::judge_refusal(error.text()));
        }
    });
    return view;
}

void check_destination(Findings& findings, const Home& home) {
    if (const fs::path socket = ServiceSettings{}.socket; ::access(socket.c_str(), F_OK) == 0) {
        findings.push_back(doctor::warning("HTCGRID_URL",
                                           "it is not set, though this host has a site's gateway",
                                           "to use that, export HTCGRID_URL=unix:" + socket.native()));
    }
    run_server_checks(findings, {});
    if (const auto host = other_host(home)) {
        if (findings.back().verdict == doctor::Verdict::ok)
            check_gateway(
                findings, home, *host,
                "make sure that this host can connect to the gateway's host, or run your commands there");
    } else if (is_gateway_lock_held(home)) {
        check_gateway(findings, home, home.root(), "run 'htcgrid up', which starts whatever has died");
    } else {
        findings.push_back(doctor::good("gateway", "not running; 'htcgrid up' or a submission starts it"));
    }
}

void check_destination(Findings& findings, const api::SiteSocket& socket) {
    const auto view =
        check_gateway(findings, socket, socket.path,
                      "an administrator should run 'htcgrid doctor --config FILE' on this host");
    if (view) doctor::append(findings, doctor::judge_sites(view->sites));
}

void check_destination(Findings& findings, const api::Remote& remote) {
    if (remote.ca_directory) doctor::append(findings, doctor::check_authorities(*remote.ca_directory));
    if (const auto& files = remote.credential) {
        const bool is_readable = doctor::try_check(findings, "proxy", "make one with grid-proxy-init", [&] {
            const auth::Chain chain = auth::load_credential(files->certificate, files->key).chain;
            doctor::append(findings,
                           doctor::check_credential(chain, files->key, doctor::CredentialOwner::user));
        });
        if (!is_readable) return;
    }
    const auto view = check_gateway(
        findings, remote, remote.url,
        "check HTCGRID_URL, X509_CERT_DIR and any firewall, or tell the gateway's administrator");
    if (view) doctor::append(findings, doctor::judge_sites(view->sites));
}

void check_configured_destination(Findings& findings) {
    const std::string url = environment_variable("HTCGRID_URL").value_or("");
    if (!url.empty() && !url.starts_with("unix:") && ::dlopen("libcurl.so.4", RTLD_LAZY) == nullptr) {
        findings.push_back(doctor::fault("libcurl", "it is needed for a remote gateway, and cannot be loaded",
                                         "install the package libcurl4"));
        return;
    }
    std::optional<api::Destination> destination;
    doctor::try_check(findings, "HTCGRID_URL", "set it to https://HOST:PORT or unix:PATH, or unset it",
                      [&] { destination = api::destination_from_environment(); });
    if (destination) std::visit([&](const auto& place) { check_destination(findings, place); }, *destination);
}

}  // namespace

int run_doctor(const DoctorCommand& command) {
    static_cast<void>(std::signal(SIGCHLD, SIG_DFL));  // An inherited SIG_IGN would make waitpid fail.
    const fs::path program = fs::read_symlink("/proc/self/exe");
    Findings findings{doctor::good("htcgrid", fmt::format("{}, {}", version(), program.native()))};
    std::vector<std::string> options;
    if (command.config) options = {"--config", fs::absolute(*command.config)};
    if (command.credential) {
        if (!command.config && !environment_variable("HTCGRID_URL").value_or("").empty())
            refuse("--credential reads the gateway's own settings",
                   Remedy{"run it on that host, with --config FILE or without HTCGRID_URL"});
        options.insert(options.end(), {"--credential", fs::absolute(*command.credential)});
    }
    if (!options.empty()) {
        run_server_checks(findings, options);
    } else {
        check_configured_destination(findings);
    }
    return doctor::print_report(findings, command.json);
}

}  // namespace htcgrid::cli
