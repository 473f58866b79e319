// The command web, which prints a link to the status page.
#include <fmt/core.h>

#include "cli/commands/gateway_commands.hpp"
#include "cli/commands/job_commands.hpp"
#include "cli/display/terminal.hpp"
#include "cli/gateway/targets.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/host_record.hpp"
#include "libhtcgrid/base/names.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/client/temporary_gateway.hpp"
#include "libhtcgrid/json/json.hpp"
#include "libhtcgrid/json/logins.hpp"

namespace htcgrid::cli {
namespace {

/// Throws if there is no such job or task, before a link is spent on it.
std::string job_parameter(api::Gateway& gateway, const WebCommand& command) {
    if (!command.target) return "";
    const Target target = resolve_target(gateway, *command.target);
    gateway.status(target.job);
    if (target.index) static_cast<void>(task_status(gateway, target.job, *target.index));
    return "&job=" + to_string(target);
}

/// Another account may have listened on the port while the gateway was down, and left a page or a service
/// worker in the browser. Those belong to an origin, so each link has one that nobody has seen before.
/// Browsers take every name under localhost for loopback, without asking DNS.
std::string fresh_origin(int port) {
    constexpr std::size_t digits = 16;
    return fmt::format("http://htcgrid-{}.localhost:{}", random_token().substr(0, digits), port);
}

bool has_display() {
    const auto is_set = [](const char* name) { return !environment_variable(name).value_or("").empty(); };
    return is_set("DISPLAY") || is_set("WAYLAND_DISPLAY");
}

/// Anybody can read a command line, so the browser is given a private file that leads on to the link.
bool open_browser(const std::string& url) {
    const auto opener = find_program("xdg-open", environment_variable("PATH").value_or(""));
    if (!opener) return false;
    try {
        const fs::path directory = fs::temp_directory_path() / fmt::format("htcgrid-{}", ::geteuid());
        make_private_directory(directory);
        const fs::path file = directory / "page.html";
        replace_file(file, fmt::format(R"(<!doctype html><meta http-equiv="refresh" content="0;url={}">)",
                                       replace_all(replace_all(url, "&", "&amp;"), "\"", "&quot;")));
        start_process({.program = fs::absolute(*opener),
                       .arguments = {"xdg-open", file},
                       .environment = own_environment(),
                       .log = "/dev/null"});
        return true;
    } catch (const std::exception& error) {
        note(fmt::format("htcgrid: warning: cannot open a browser: {}", error.what()));
        return false;
    }
}

void explain_how_to_open(const api::Link& link, const std::string& host) {
    const auto left = std::chrono::round<std::chrono::minutes>(link.expires - time_now());
    note(fmt::format("That link logs you in once{}.",
                     left.count() > 0 ? ", within " + count_of(left.count(), "minute") : ""));
    if (!link.port) return;
    note(fmt::format("From another machine, first run: ssh -N -L {0}:127.0.0.1:{0} {1}", *link.port,
                     printable(account_of(::geteuid()).name + "@" + host)));
    note("If your browser cannot find that name, put 127.0.0.1 in its place, and use a new private window.");
}

}  // namespace

int web(const WebCommand& command) {
    api::Gateway gateway = api::Gateway::from_environment();
    api::Transport& transport = gateway.transport();
    if (command.logs_out) {
        transport.send("POST", "/v1/logout");
        note("Your browsers are logged out.");
        return exit_success;
    }
    if (const Home* const home = transport.home();
        home != nullptr && (!home->is_up() || has_temporary_gateway(*home))) {
        if (const int status = up({}); status != exit_success) return status;
    }
    const std::string place = job_parameter(gateway, command);
    const auto link = api::parse_reply<api::Link>(transport.send("POST", "/v1/links"));
    const auto* const remote = std::get_if<api::Remote>(&transport.destination());
    const std::string origin = remote != nullptr ? remote->url : fresh_origin(link.port.value_or(0));
    const std::string url = fmt::format("{}/#code={}{}", origin, printable(link.code), place);
    print_line(command.json ? api::to_json(api::PageAddress{url, link.port, link.expires}) : url);
    // A link logs in only once, so no browser is opened if it is printed for another program.
    const bool is_wanted = !command.no_browser && !command.json && ::isatty(STDOUT_FILENO) == 1;
    const auto host = transport.home() == nullptr ? std::nullopt : other_host(*transport.home());
    if (is_wanted && !host && has_display() && open_browser(url)) {
        note("It opens in your browser, and logs in only once.");
    } else {
        explain_how_to_open(link, host.value_or(host_name()));
    }
    return exit_success;
}

}  // namespace htcgrid::cli
