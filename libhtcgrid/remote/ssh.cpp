#include "libhtcgrid/remote/ssh.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "libhtcgrid/base/command.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid {
namespace {

/// The name of a link, in the sockets' directory, to the agent of the latest login.
constexpr std::string_view agent_link = "agent";

/// What `ssh -G` prints for the site: a line for each setting, with the value that the user's options and
/// files give it.
std::string user_settings(const std::string& host, const std::vector<std::string>& arguments,
                          const fs::path& directory) {
    // With BatchMode, Debian's ssh changes its defaults, which would then look like the user's choice.
    std::vector<std::string> words{"ssh", "-G", "-T", "-o", "BatchMode=no"};
    words.insert(words.end(), arguments.begin(), arguments.end());
    words.insert(words.end(), {"--", host});
    return run_command({.words = std::move(words),
                        .environment = service_environment(),
                        .directory = directory,
                        .timeout = std::chrono::seconds{10}})
        .out;
}

std::optional<int> number_in(std::string_view settings, std::string_view name) {
    for (const std::string_view line : split(settings, '\n')) {
        const std::vector<std::string_view> words = split(line, ' ');
        if (words.size() == 2 && words[0] == name) return to_integer<int>(words[1]);
    }
    return std::nullopt;
}

/// Our timeouts, for those that the user has left at ssh's defaults.
std::vector<std::string> missing_timeouts(std::string_view settings) {
    // A new connection may need a one-time code, so an open one is given up only after 10 minutes of silence.
    constexpr int silent_seconds = 600;
    constexpr int default_count = 3;
    std::vector<std::string> options;
    if (!number_in(settings, "connecttimeout")) options.emplace_back("ConnectTimeout=15");
    int interval = number_in(settings, "serveraliveinterval").value_or(0);
    if (interval == 0) {
        interval = 15;
        options.push_back(fmt::format("ServerAliveInterval={}", interval));
    }
    if (number_in(settings, "serveralivecountmax").value_or(default_count) == default_count)
        options.push_back(
            fmt::format("ServerAliveCountMax={}", std::max(default_count, silent_seconds / interval)));
    return options;
}

}  // namespace

Ssh::Ssh(const SiteDefinition& site, const fs::path& sockets, Prompts prompts)
    : host_{site.ssh}, arguments_{site.ssh_arguments}, sockets_{sockets} {
    make_private_directory(sockets);
    const std::string name =
        sha256(fmt::format("{} {}", fmt::join(site.ssh_arguments, " "), site.ssh)).substr(0, 16);
    // The socket's name is relative, since the home's path may be too long for one.
    words_ = {"/usr/bin/env", "-C", sockets, fmt::format("SSH_AUTH_SOCK={}", agent_link),
              "ssh",          "-T", "-S",    name};
    connection_words_ = words_;
    // Of two values for an option ssh takes the first, so the user's come before ours.
    words_.insert(words_.end(), site.ssh_arguments.begin(), site.ssh_arguments.end());
    const bool may_ask = prompts == Prompts::on_terminal;
    for (const char* const option : {"ControlMaster=auto", "ControlPersist=yes", "RemoteCommand=none",
                                     "ForwardX11=no", may_ask ? "BatchMode=no" : "BatchMode=yes",
                                     may_ask ? "StrictHostKeyChecking=ask" : "StrictHostKeyChecking=yes"})
        words_.insert(words_.end(), {"-o", option});
}

std::vector<std::string> Ssh::command_to_run(std::string_view script) const {
    std::vector<std::string> words = words_;
    for (const std::string& option : missing_timeouts(user_settings(host_, arguments_, sockets_)))
        words.insert(words.end(), {"-o", option});
    words.insert(words.end(),
                 {"-o", "ClearAllForwardings=yes", "--", host_,
                  fmt::format(R"sh(exec /bin/sh -c 'eval "$(echo {} | base64 -d)"')sh", to_base64(script))});
    return words;
}

std::vector<std::string> Ssh::command_to_forward(std::uint16_t port) const {
    // Use no configuration file, or ssh would also ask for the forwardings in that file.
    std::vector<std::string> words = connection_words_;
    words.insert(words.end(), {"-F", "none", "-O", "forward", "-R",
                               fmt::format("127.0.0.1:0:127.0.0.1:{}", port), "--", host_});
    return words;
}

void remember_agent(const fs::path& sockets) {
    const std::string agent = environment_variable("SSH_AUTH_SOCK").value_or("");
    if (!agent.starts_with('/')) return;
    make_private_directory(sockets);
    const fs::path temp_link = sockets / random_token();
    fs::create_symlink(agent, temp_link);
    fs::rename(temp_link, sockets / agent_link);
}

void close_connections(const fs::path& sockets) {
    std::error_code ignored;
    for (const fs::directory_entry& socket : fs::directory_iterator{sockets, ignored}) {
        if (socket.is_symlink(ignored)) continue;
        static_cast<void>(
            run_command({.words = {"ssh", "-F", "none", "-S", socket.path().filename(), "-O", "exit", "any"},
                         .environment = service_environment(),
                         .directory = sockets,
                         .timeout = std::chrono::seconds{5}}));
    }
}

std::string shell_path(std::string_view path) {
    if (path == "~") return R"("$HOME")";
    return path.starts_with("~/") ? R"("$HOME"/)" + shell_quote(path.substr(2)) : shell_quote(path);
}

}  // namespace htcgrid
