#include "controller/batch_script.hpp"

#include <filesystem>

#include <fmt/core.h>

#include "libhtcgrid/base/gpus.hpp"
#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/config/ticket.hpp"
#include "libhtcgrid/model/catalogue.hpp"
#include "libhtcgrid/model/site.hpp"

namespace htcgrid::controller {
namespace {

std::int64_t seconds_in(Duration time) {
    return std::chrono::floor<std::chrono::seconds>(time).count();
}

std::string exports(const SiteDefinition& site) {
    std::string lines = fmt::format("export {}=1\n", site_commands_variable);
    for (const std::string& entry : site.environment) lines += fmt::format("export {}\n", shell_quote(entry));
    return lines;
}

std::string path_of(const BatchRequest& request, const char* file) {
    return shell_quote(fmt::format("{}/{}", request.directory, file));
}

/// Returns shell code that writes a machine file with one line per rank, which every mpiexec understands.
std::string machine_file(const BatchRequest& request, const Driver& driver, int ranks) {
    return fmt::format(R"(export HTCGRID_MACHINE_FILE={}
{{ {} || uname -n; }} 2>/dev/null | awk '!seen[$1]++ {{ for (i = 0; i < {}; i++) print $1 }}' > "$HTCGRID_MACHINE_FILE"
)",
                       path_of(request, "machines"), driver.hosts, ranks);
}

}  // namespace

std::string path_on_node(const BatchRequest& request, std::string_view file) {
    return fmt::format("{}/{}", request.site.traits().sends_files ? "." : request.directory, file);
}

std::string job_script(const BatchRequest& request) {
    const Driver& driver = driver_for(request.site);
    std::string start = request.site.starter.empty() ? driver.starter : request.site.starter + R"( "$@")";
    // A private cluster uses HTCGRID_STARTER to start its nodes.
    if (request.ranks)
        start = fmt::format("export HTCGRID_STARTER={}\n{}\"$@\"", shell_quote(exports(request.site) + start),
                            machine_file(request, driver, *request.ranks));
    // The script ignores a scheduler's warning signals, which the launchers handle. It exits only with 0 or
    // 1, because some schedulers give meanings to other statuses, such as 99 and 100.
    return fmt::format(R"(#!/bin/sh
trap '' USR1 USR2
{exports}export HTCGRID_NODES={nodes} HTCGRID_NODE_MODE={mode}
began= ends=
{timing}
now=$(date +%s)
case $began in '' | *[!0-9]*) began=$now ;; esac
case $ends in '' | *[!0-9]*) ends=$((began + {limit})) ;; esac
[ "$ends" -le $((began + {limit})) ] || ends=$((began + {limit}))
set -- /bin/bash {login}{node_script} $((ends - now - {margin}))
{start}
status=$?
[ $status = 0 ] || {{ echo "htcgrid: exit status $status" >&2; exit 1; }}
)",
                       fmt::arg("exports", exports(request.site)), fmt::arg("nodes", request.nodes),
                       fmt::arg("mode", name_of(request.mode)), fmt::arg("timing", driver.timing),
                       fmt::arg("limit", seconds_in(request.time)),
                       // `module` needs a login shell.
                       fmt::arg("login", request.site.setup.empty() ? "" : "-l "),
                       fmt::arg("node_script", shell_quote(path_on_node(request, node_script_file))),
                       fmt::arg("margin", seconds_in(hand_back_time(request.time))),
                       fmt::arg("start", start));
}

std::string node_script(const BatchRequest& request) {
    const SiteDefinition& site = request.site;
    std::string script = "htcgrid_left=$1 htcgrid_options=(\"${@:2}\")\nset --\n" + exports(site);
    // Devices that were not asked for are not ours, even where the node shows them. With any one of the
    // makers' variables set, the launcher does not look for devices itself.
    if (request.devices_per_node() == 0) script += fmt::format("export {0}=${{{0}-}}\n", nvidia_variable);
    if (!site.setup.empty()) {
        script += fmt::format("export {}=\"$(env -0 | base64 -w0)\"\n", before_setup_variable);
        script += setup_prologue(site.setup, "the site's setup");
    }
    script += R"(htcgrid_left=$((htcgrid_left - SECONDS))
((htcgrid_left > 0)) || { echo "htcgrid: the partition's time was up before its launcher could start" >&2; exit 1; }
exec)";
    for (const std::string& word : request.launcher) script += fmt::format(" {}", shell_quote(word));
    return script + R"( --time "${htcgrid_left}s" "${htcgrid_options[@]}")" + "\n";
}

std::string install_script(const BatchRequest& request, const std::string& ticket) {
    return fmt::format(
        R"(set -e
umask 077
mkdir -p {parent}
[ -O {parent} ] && [ ! -L {parent} ] || {{ printf '%s is not our own directory\n' {parent} >&2; exit 1; }}
mkdir {directory}
printf %s {ticket} > {ticket_path}
printf %s {node} > {node_path}
printf %s {job} > {job_path}
chmod u+x {job_path}
ln -s {job_file} {named_path}
{send_launcher})",
        fmt::arg("job_file", job_file), fmt::arg("named_path", path_of(request, request.tag.c_str())),
        fmt::arg("send_launcher", request.launcher_to_send.empty()
                                      ? ""
                                      : fmt::format("ln -s {} {}\n", shell_quote(request.launcher_to_send),
                                                    path_of(request, launcher_file))),
        fmt::arg("parent", shell_quote(std::filesystem::path{request.directory}.parent_path().native())),
        fmt::arg("directory", shell_quote(request.directory)), fmt::arg("ticket", shell_quote(ticket)),
        fmt::arg("ticket_path", path_of(request, ticket_file)),
        fmt::arg("node", shell_quote(node_script(request))),
        fmt::arg("node_path", path_of(request, node_script_file)),
        fmt::arg("job", shell_quote(job_script(request))), fmt::arg("job_path", path_of(request, job_file)));
}

std::string redirect_script(std::span<const std::string> directories, const std::string& dispatcher) {
    std::string script;
    for (const std::string& directory : directories) {
        script += fmt::format(
            "[ ! -e {0} ] || sed -i {1} {0} || exit\n", shell_quote(directory + "/" + ticket_file),
            shell_quote(fmt::format(R"(s/^dispatchers = .*/dispatchers = "{}"/)", dispatcher)));
    }
    return script;
}

}  // namespace htcgrid::controller
