// The commands site add, site list, site show, site remove, partitions and ticket.
#include <algorithm>
#include <thread>

#include "cli/commands/front_end.hpp"
#include "cli/commands/site_commands.hpp"
#include "cli/display/site_tables.hpp"
#include "cli/gateway/htcgridd.hpp"
#include "cli/submission/submission.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"
#include "libhtcgrid/client/gateway.hpp"
#include "libhtcgrid/json/json.hpp"

namespace htcgrid::cli {
namespace {

using namespace std::chrono_literals;

std::optional<SiteInfo> find_site(api::Gateway& gateway, const std::string& name) {
    for (SiteInfo& site : gateway.sites()) {
        if (site.name == name) return std::move(site);
    }
    return std::nullopt;
}

/// Copies the scheduler's variables from this shell into the site, because a personal gateway may have been
/// started from a shell that lacked them.
void add_scheduler_variables(SiteDefinition& site) {
    for (const std::string_view word : scheduler_variables) {
        const std::string name{word};
        const auto is_same_variable = [&](const std::string& entry) { return entry.starts_with(name + "="); };
        if (const auto value = environment_variable(name.c_str());
            value && std::ranges::none_of(site.environment, is_same_variable))
            site.environment.push_back(fmt::format("{}={}", name, *value));
    }
}

SiteInfo await_check(api::Gateway& gateway, const SiteDefinition& definition) {
    // The scheduler is asked several questions, and has `patience` for each.
    for (const auto deadline = Clock::now() + 5 * definition.patience + 30s; Clock::now() < deadline;) {
        const auto site = find_site(gateway, definition.name);
        if (!site) fail(ErrorKind::conflict, "somebody has removed the site again");
        if (site->is_checked || site->problem) return *site;
        std::this_thread::sleep_for(50ms);
    }
    fail(ErrorKind::unavailable, "site {} is stored, but no controller has checked it yet",
         quote(definition.name), Remedy{"run 'htcgrid doctor' to see whether one is running"});
}

std::string command_line_of(const std::vector<std::string>& words) {
    std::string line;
    for (const std::string& word : words) line += (line.empty() ? "" : " ") + shell_word(word);
    return printable(line);
}

std::string printable_lines(std::string_view text) {
    std::string lines;
    for (const std::string_view line : split(trim(text), '\n')) lines += printable(line) + '\n';
    return lines;
}

void print_added_site(const SiteInfo& site, const SiteDefinition& definition, bool is_first) {
    note(fmt::format("Site {} has up to {}, each of {} ({}) for {}. Try it with 'htcgrid site test {}'.",
                     site.name, count_of(definition.max_partitions, "partition"),
                     count_of(definition.nodes, "node"), format_node(site.node),
                     format_duration(site.time_limit.value_or(Duration{})), site.name));
    if (site.rules.divides_nodes)
        note(
            "A partition takes only as many of those cores as its tasks can use, unless you give "
            "--whole-nodes.");
    if (site.rules.needs_project)
        note(
            "The scheduler refuses a job that names no project, so give --project to the site or to each "
            "job.");
    if (site.is_guessed)
        note("The scheduler would not say how large its nodes are. The first partition will show it.");
    if (site.is_remote()) {
        note(
            fmt::format("The site does not see this machine's files, so it runs only the jobs that have "
                        "--site {}, --input, --output or --program.",
                        site.name));
    } else if (is_first) {
        note("From now on, this machine runs only the jobs that have --site local.");
    }
}

}  // namespace

int add_site(const AddSiteCommand& command) {
    SiteDefinition definition = command.site;

    if (!definition.ssh.empty()) definition.directory = relative_to_home(definition.directory);
    if (!definition.directory.empty() && !definition.directory.starts_with("~/"))
        definition.directory = fs::absolute(definition.directory).lexically_normal();
    validate(definition);
    api::Gateway gateway = api::Gateway::from_environment();
    if (const Home* const home = gateway.transport().home()) {
        if (definition.ssh.empty()) add_scheduler_variables(definition);
        ensure_up(*home);
        if (definition.traits().sends_files) make_private_directory(home->connections());
    }
    const auto local = find_site(gateway, local_site);
    const auto earlier = find_site(gateway, definition.name).value_or(SiteInfo{}).definition;
    if (earlier && definition.programs.empty()) definition.programs = earlier->programs;
    try_login(gateway, definition);
    gateway.define_site(definition);
    const SiteInfo site = await_check(gateway, definition);
    if (!site.is_checked) {
        earlier ? gateway.define_site(*earlier) : gateway.remove_site(definition.name);
        if (earlier) static_cast<void>(error_from([&] { await_check(gateway, *earlier); }));
        refuse("site {} was not {}: {}", quote(site.name), earlier ? "changed" : "added",
               site.problem.value_or(""));
    }
    if (!command.preset_origin.empty()) note(command.preset_origin);
    command.json ? print_line(api::to_json(site))
                 : print_added_site(site, definition, local && !local->is_reserved);
    return exit_success;
}

int list_sites(const JsonOption& command) {
    const api::SiteList list{api::Gateway::from_environment().sites()};
    print(command.json ? api::to_json(list) + "\n" : format_table(site_rows(list.sites)));
    return exit_success;
}

int show_site(const ShowSiteCommand& command) {
    const api::SiteExample example = api::Gateway::from_environment().site_example(command.name);
    if (command.json) {
        print_line(api::to_json(example));
        return exit_success;
    }
    std::vector<TableRow> options{{"OPTION", "WORDS", ""}};
    for (const auto& [name, words, is_used] : example.options)
        options.push_back({name, command_line_of(words), is_used ? "" : "(left out)"});
    print(
        fmt::format("# A partition of the usual size is submitted from its own directory, with:\n{}\n\n"
                    "# These are htcgrid's options. 'site add --omit OPTION' leaves one out, and --arg adds "
                    "your own.\n{}\n"
                    "# job.sh, which the scheduler runs:\n{}\n# node.sh, which that starts on each node:\n{}",
                    command_line_of(example.command), format_table(options),
                    printable_lines(example.job_script), printable_lines(example.node_script)));
    return exit_success;
}

int remove_site(const NameArgument& command) {
    api::Gateway::from_environment().remove_site(command.name);
    note(fmt::format("Site {} is removed. Its partitions finish their running tasks, and then end.",
                     command.name));
    return exit_success;
}

int list_partitions(const PartitionsCommand& command) {
    const int ended = command.limit.value_or(command.all ? 100 : 0);
    const api::PartitionList list{api::Gateway::from_environment().partitions(ended)};
    print(command.json ? api::to_json(list) + "\n" : format_table(partition_rows(list.partitions)));
    return exit_success;
}

int write_ticket(const TicketCommand& command) {
    if (command.file.empty() != command.revoke.has_value())
        refuse("give either a FILE to write, or --revoke");
    api::Gateway gateway = api::Gateway::from_environment();
    if (command.revoke) {
        gateway.revoke_ticket(static_cast<PartitionId>(*command.revoke));
        return exit_success;
    }
    const fs::path file = command.file;
    if (const Home* const home = gateway.transport().home()) ensure_up(*home);
    // A path that cannot be written must leave no partition behind.
    if (::access(fs::absolute(file).parent_path().c_str(), W_OK) != 0) fail_on_file("write", file);
    const api::IssuedTicket issued = gateway.issue_ticket(command.request);
    replace_file(file, issued.ticket);
    note(fmt::format(
        "The ticket is for partition {}, and is valid for {}. On each node, run: htcgrid-launcher {}",
        number(issued.partition), format_duration(command.request.time),
        printable(shell_quote(fs::absolute(file).native()))));
    return exit_success;
}

}  // namespace htcgrid::cli
