// The administrators' commands for bans, drains, settings and credentials.
#include <fmt/core.h>

#include "cli/commands/admin_commands.hpp"
#include "cli/display/terminal.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"

namespace htcgrid::cli {
namespace {

std::string post_as_admin(std::string_view route, std::string_view body = {}) {
    api::Gateway gateway = api::Gateway::from_environment();
    return ask_as_admin(gateway, "POST", route, body);
}

api::AdminStatus read_admin_status() {
    api::Gateway gateway = api::Gateway::from_environment();
    return api::parse_reply<api::AdminStatus>(ask_as_admin(gateway, "GET", "status"));
}

std::string describe_progress(const api::DrainStatus& status) {
    if (status.nodes == 0 && status.scope == DrainScope::node)
        return "No launcher is on a node of that name now.";
    if (status.nodes == 0) return "No launcher is there now.";
    if (status.tasks == 0) return "No task is running there.";
    return fmt::format("It still has {}{}.", count_of(status.tasks, "task"),
                       status.deadline ? ", until " + format_time(*status.deadline) + " at the latest" : "");
}

std::string as_sentence(std::string text) {
    text.front() = static_cast<char>(std::toupper(text.front()));
    return printable(text) + ".";
}

std::string access_table(const api::AccessList& list) {
    std::vector<TableRow> rows{{"KIND", "NUMBER", "USER", "NAME", "CREATED", "EXPIRES"}};
    for (const api::IssuedCredential& one : list.access) {
        rows.push_back({std::string{name_of(one.kind)}, std::to_string(one.id), one.user,
                        one.name.empty() ? "-" : one.name, format_time(one.created),
                        one.expires ? format_time(*one.expires) : "never"});
    }
    return format_table(rows);
}

}  // namespace

std::string ask_as_admin(api::Gateway& gateway, const char* method, std::string_view route,
                         std::string_view body) {
    return gateway.transport().send(method, fmt::format("/v1/admin/{}", route), body);
}

int show_admin_status(const JsonOption& command) {
    const api::AdminStatus status = read_admin_status();
    if (command.json) {
        print_line(api::to_json(status));
        return exit_success;
    }
    if (status.problem) print_line(as_sentence(*status.problem));
    if (status.closed) print_line(as_sentence(describe_closure(*status.closed)));
    for (const api::DrainStatus& one : status.drains)
        print_line(as_sentence(describe_drain(one)) + " " + describe_progress(one));
    for (const api::Ban& one : status.bans) {
        print_line(printable(fmt::format("{} has been banned by {} since {}{}.", one.name, one.admin,
                                         format_time(one.since),
                                         one.reason.empty() ? "" : fmt::format(" ({})", one.reason))));
    }
    if (!status.closed && status.drains.empty() && status.bans.empty())
        print_line("The gateway is open, nothing is drained, and nobody is banned.");
    return exit_success;
}

int ban(const api::BanRequest& command) {
    const auto outcome = api::parse_reply<api::BanOutcome>(post_as_admin("ban", api::to_json(command)));
    note(fmt::format("Banned {}. The ban has cancelled {} and ended {}.", quote(command.name),
                     count_of(outcome.tasks, "task"), count_of(outcome.partitions, "partition")));
    return exit_success;
}

int unban(const api::BanRequest& command) {
    post_as_admin("unban", api::to_json(command));
    note(fmt::format("{} may use the gateway again.", quote(command.name)));
    return exit_success;
}

int drain(const api::DrainRequest& command) {
    post_as_admin("drain", api::to_json(command));
    for (const api::DrainStatus& one : read_admin_status().drains) {
        if (one.scope == command.scope && one.name == command.name && one.scheduler.empty())
            note(as_sentence(describe_drain(one)) + " " + describe_progress(one));
    }
    return exit_success;
}

int resume(const api::DrainRequest& command) {
    post_as_admin("resume", api::to_json(command));
    note(fmt::format("Resumed {}.", describe_scope({.scope = command.scope, .name = command.name})));
    return exit_success;
}

int close_gateway(const api::AdminReason& command) {
    post_as_admin("close", api::to_json(command));
    note(as_sentence(describe_closure(command.reason)) + " 'htcgrid admin resume' opens it.");
    return exit_success;
}

int reload_settings(const NoOptions& /*command*/) {
    post_as_admin("reload");
    note("The gateway has read its settings again, and has told the other services to do the same.");
    return exit_success;
}

int list_access(const AccessCommand& command) {
    const auto list =
        api::parse_reply<api::AccessList>(post_as_admin("access", api::to_json(command.filter)));
    if (command.json) {
        print_line(api::to_json(list));
    } else {
        list.access.empty() ? note("There are no tokens, tickets or logins.") : print(access_table(list));
    }
    return exit_success;
}

int revoke_access(const AccessCommand& command) {
    const auto list =
        api::parse_reply<api::AccessList>(post_as_admin("revoke", api::to_json(command.filter)));
    if (command.json) print_line(api::to_json(list));
    for (const api::IssuedCredential& one : list.access)
        note(fmt::format("Revoked {} {} of {}.", name_of(one.kind), one.id, quote(one.user)));
    if (list.access.empty()) note("There was nothing to revoke.");
    return exit_success;
}

}  // namespace htcgrid::cli
