#include "server/personal/logout.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "libhtcgrid/base/command.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::server {
namespace {

CommandResult ask_systemd(std::vector<std::string> words) {
    return run_command({.words = std::move(words),
                        .environment = service_environment(),
                        .timeout = std::chrono::seconds{10}});
}

/// loginctl prints a line NAME=VALUE for each property.
std::string_view logind_property(std::string_view listing, std::string_view name) {
    for (const std::string_view line : split(listing, '\n')) {
        if (split(line, '=').front() == name) return line.substr(std::min(name.size() + 1, line.size()));
    }
    return "";
}

/// These are the rules of logind.conf(5). Without a list of excluded users, root is excluded.
bool kills_at_logout(std::string_view manager, const std::string& user) {
    const auto lists_user = [&](std::string_view users) {
        return std::ranges::count(split(users, ' '), user) > 0;
    };
    const std::string_view excluded = logind_property(manager, "KillExcludeUsers");
    if (excluded.empty() ? user == "root" : lists_user(excluded)) return false;
    if (const std::string_view only = logind_property(manager, "KillOnlyUsers"); !only.empty())
        return lists_user(only);
    return logind_property(manager, "KillUserProcesses") == "yes";
}

}  // namespace

LogoutPlan plan_for_logout() {
    const Account account = account_of(::geteuid());
    if (!environment_variable("XDG_SESSION_ID") ||
        !kills_at_logout(ask_systemd({"loginctl", "show-session"}).out, account.name))
        return {};
    const std::string cause = "this host kills your processes when you log out (KillUserProcesses)";
    if (logind_property(ask_systemd({"loginctl", "show-user", account.name}).out, "Linger") != "yes")
        return {.problem = cause};
    const std::string directory =
        environment_variable("XDG_RUNTIME_DIR").value_or(fmt::format("/run/user/{}", account.uid));
    const std::vector<std::string> wrapper{
        "/usr/bin/env", "XDG_RUNTIME_DIR=" + directory, "systemd-run", "--user", "--scope", "--quiet"};
    std::vector<std::string> trial = wrapper;
    trial.emplace_back("true");
    if (const CommandResult result = ask_systemd(std::move(trial)); result.status != 0)
        return {.problem = fmt::format("{}, and systemd-run fails: {}", cause, summarize_output(result.err))};
    return {.wrapper = wrapper};
}

}  // namespace htcgrid::server
