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

}  // namespace

Ssh::Ssh(const SiteDefinition& site, const fs::path& sockets, Prompts prompts) : host_{site.ssh} {
    make_private_directory(sockets);
    const std::string name =
        sha256(fmt::format("{} {}", fmt::join(site.ssh_arguments, " "), site.ssh)).substr(0, 16);
    // The socket's name is relative, since the home's path may be too long for one.
    words_ = {"/usr/bin/env", "-C", sockets, fmt::format("SSH_AUTH_SOCK={}", agent_link),
              "ssh",          "-T", "-S",    name};
    const bool may_ask = prompts == Prompts::on_terminal;
    // Of two values for an option ssh takes the first.
    for (const char* const option : {"ControlMaster=auto", "ControlPersist=yes", "RemoteCommand=none",
                                     "ForwardX11=no", "ConnectTimeout=15", "ServerAliveInterval=5",
                                     "ServerAliveCountMax=3", may_ask ? "BatchMode=no" : "BatchMode=yes",
                                     may_ask ? "StrictHostKeyChecking=ask" : "StrictHostKeyChecking=yes"})
        words_.insert(words_.end(), {"-o", option});
    words_.insert(words_.end(), site.ssh_arguments.begin(), site.ssh_arguments.end());
}

std::vector<std::string> Ssh::command_to_run(std::string_view script) const {
    std::vector<std::string> words = words_;
    words.insert(words.end(),
                 {"-o", "ClearAllForwardings=yes", "--", host_,
                  fmt::format(R"sh(exec /bin/sh -c 'eval "$(echo {} | base64 -d)"')sh", to_base64(script))});
    return words;
}

std::vector<std::string> Ssh::command_to_forward(std::uint16_t port) const {
    // Use no configuration file, or ssh would also ask for the forwardings in that file.
    std::vector<std::string> words{words_.begin(), std::ranges::find(words_, "-o")};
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
