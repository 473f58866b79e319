#include "cli/commands/front_end.hpp"

#include <fcntl.h>

#include "cli/commands/submit_commands.hpp"
#include "cli/gateway/htcgridd.hpp"
#include "cli/submission/environment.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/model/catalogue.hpp"

namespace htcgrid::cli {
namespace {

bool has_terminal() {
    return ::isatty(STDERR_FILENO) == 1;
}

bool log_in(const Home& home, const SiteDefinition& site) {
    const Ssh ssh{site, home.connections(), has_terminal() ? Ssh::Prompts::on_terminal : Ssh::Prompts::none};
    const Fd dev_null = open_file("/dev/null", O_RDWR);
    return wait_for_exit(start_attached(ssh.command_to_run(":"), dev_null.get(), dev_null.get())) == 0;
}

void check_login_options(const SubmitOptions& options) {
    for (const std::string& option : options.given) {
        constexpr std::array allowed{"--login", "--site", "--cwd", "--env", "--time", "--program"};
        if (std::ranges::count(allowed, option) == 0)
            refuse("--login runs one command without submitting a job, so it takes no {}", option);
    }
    if (comma_list(options.job.site).size() != 1) refuse("--login needs --site with one site");
    if (options.job.command.empty() && !options.program)
        refuse("name a program to run, as in: htcgrid run --site {} --login -- make",
               printable(options.job.site));
}

std::string login_script(const SubmitOptions& options, const SiteDefinition& site) {
    std::string script = site_prologue(site);
    std::string command;
    if (options.program) {
        const SiteInfo place{.definition = site};
        const InstalledProgram* const program = find_installed_program(place, *options.program);
        if (program == nullptr)
            refuse("site {} has no program {}", quote(site.name), quote(*options.program),
                   Remedy{"see 'htcgrid discover'"});
        script += setup_prologue(program->setup);
        command = " " + shell_path(program->path);
    }
    for (const std::string& word : options.job.command) command += " " + shell_quote(word);
    Environment variables{{"HTCGRID_SITE", site.name}};
    apply_assignments(variables, options.variables, current_environment());
    for (const auto& [name, value] : variables)
        script += fmt::format("export {}={}\n", shell_quote(name), shell_quote(value));
    if (!options.job.directory.empty())
        script += fmt::format("cd -- {} || exit 127\n", shell_path(options.job.directory));
    if (const Duration limit = options.job.resources.time; limit > Duration{})
        return script + fmt::format("exec timeout -k 5 {:.3f}{}", in_seconds(limit), command);
    return script + "exec --" + command;
}

}  // namespace

SiteDefinition batch_site_named(api::Gateway& gateway, const std::string& name) {
    if (const Home* const home = gateway.transport().home()) ensure_up(*home);
    for (SiteInfo& site : gateway.sites()) {
        if (site.name == name && site.definition) return std::move(*site.definition);
    }
    fail(ErrorKind::not_found, "there is no batch site {}: 'htcgrid site list' shows the sites", quote(name));
}

Shell shell_at(api::Gateway& gateway, const SiteDefinition& site) {
    const Home* const home = gateway.transport().home();
    if (!gateway.transport().is_local() || (home == nullptr && !site.ssh.empty()))
        refuse("the front end of site {} is reached only from its gateway's machine", quote(site.name));
    if (site.ssh.empty() || home == nullptr) return {site, {}};
    home->require_up();  // The connection is shared through a socket, which only the gateway's host can use.
    remember_agent(home->connections());
    if (!log_in(*home, site))
        fail(ErrorKind::unavailable, "site {} cannot be reached through ssh", quote(site.name));
    return {site, home->connections()};
}

std::string site_prologue(const SiteDefinition& site) {
    std::string script;
    for (const std::string& entry : site.environment)
        script += fmt::format("export {}\n", shell_quote(entry));
    return script + setup_prologue(site.setup);
}

void try_login(api::Gateway& gateway, const SiteDefinition& site) {
    const Home* const home = gateway.transport().home();
    if (home == nullptr || site.ssh.empty()) return;
    home->require_up();
    remember_agent(home->connections());
    if (has_terminal()) log_in(*home, site);
}

int run_at_front_end(const SubmitOptions& options) {
    check_login_options(options);
    api::Gateway gateway = api::Gateway::from_environment();
    const SiteDefinition site = batch_site_named(gateway, options.job.site);
    const std::string script = "exec /bin/bash -lc " + shell_quote(login_script(options, site));
    const Shell shell = shell_at(gateway, site);
    // Standard input is /dev/null, as for a task, so that ssh cannot consume the input of an enclosing loop.
    const Fd dev_null = open_file("/dev/null", O_RDONLY);
    return shell.await(shell.start(script, dev_null.get()));
}

}  // namespace htcgrid::cli
