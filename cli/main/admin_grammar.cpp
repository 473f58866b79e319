// The options of the administrators' commands.
#include "cli/commands/admin_commands.hpp"
#include "cli/display/terminal.hpp"
#include "cli/main/grammar.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/model/amounts.hpp"
#include "libhtcgrid/model/indices.hpp"

namespace htcgrid::cli {
namespace {

void add_bans(Grammar& grammar, CLI::App& admin) {
    constexpr const char* who =
        "The user's account, or the subject of a certificate, such as '/O=Grid/CN=Ann'";
    const auto banning =
        grammar.add(admin, "ban", "Refuse all requests of a user, and cancel the user's jobs", ban);
    add_argument(banning.app, "USER", banning.options.name, who);
    add_text_option(banning.app, "--reason", "TEXT", "The reason, which the user is shown",
                    banning.options.reason);
    const auto lifting = grammar.add(admin, "unban", "Let a banned user use the gateway again", unban);
    add_argument(lifting.app, "USER", lifting.options.name, who);
}

void add_drain_scope(CLI::App& app, api::DrainRequest& request) {
    const auto add_scope = [&](DrainScope scope) {
        const std::string word{name_of(scope)};
        return add_parsed_option(app, "--" + word, "NAME", "Apply only to this " + word,
                                 [&request, scope](Text text) {
                                     request.scope = scope;
                                     request.name = text;
                                 });
    };
    add_scope(DrainScope::site);
    add_scope(DrainScope::node)->excludes("--site");
}

/// Takes "now", a time from now such as "2h", or a time of day or a date.
Timestamp parse_deadline(Text text) {
    if (lower_case(text) == "now") return time_now();
    const bool is_span = text.find_first_of(":+-") == std::string::npos;
    return is_span ? time_now() + parse_duration(text) : parse_future_time(text, time_now());
}

void add_drains(Grammar& grammar, CLI::App& admin) {
    const auto draining = grammar.add(
        admin, "drain",
        "Stop starting tasks on the whole gateway, on one site or on one node\n"
        "Running tasks continue, unless --by sets a deadline. 'htcgrid admin resume' ends the drain.",
        drain);
    api::DrainRequest& request = draining.options;
    add_drain_scope(draining.app, request);
    add_parsed_option(draining.app, "--by", "TIME",
                      "At this time, stop the tasks that are still running and queue them again. Examples: "
                      "now, 2h, 18:00, 2030-01-31T18:00",
                      [&request](Text text) { request.deadline = parse_deadline(text); });
    add_text_option(draining.app, "--reason", "TEXT", "The reason, which users are shown", request.reason);

    const auto closing = grammar.add(
        admin, "close", "Refuse new jobs, while the jobs that were already accepted continue", close_gateway);
    add_text_option(closing.app, "--reason", "TEXT", "The reason, which users are shown",
                    closing.options.reason);

    const auto resuming = grammar.add(
        admin, "resume", "End a drain; without --site or --node, also accept new jobs again", resume);
    add_drain_scope(resuming.app, resuming.options);
}

void add_access(Grammar& grammar, CLI::App& admin) {
    const auto listing = grammar.add(
        admin, "access", "List all tokens, launcher tickets, page logins, and accounts lent to grid users",
        list_access);
    add_text_option(listing.app, "--user", "USER", "List only those of this user",
                    listing.options.filter.user);

    const auto revoking = grammar.add(
        admin, "revoke", "Revoke one token, ticket, login or pool account, or all those of one user",
        revoke_access);
    api::AccessFilter& filter = revoking.options.filter;
    add_parsed_option(revoking.app, "KIND", "",
                      "What to revoke: token, ticket, login or assignment (of a pool account)",
                      [&filter](Text text) { filter.kind = parse_name<api::AccessKind>(lower_case(text)); });
    add_number_option(revoking.app, "NUMBER", filter.id, 1, highest_index,
                      "Its number, as 'htcgrid admin access' lists it")
        ->type_name("");
    add_text_option(revoking.app, "--user", "USER", "Revoke all those of this user", filter.user);
}

void add_holder_options(CLI::App& app, ShareHolder& holder) {
    const auto choose = [&holder](ShareKind kind, Text name) {
        if (!holder.name.empty())
            refuse(
                "give only one of --user, --group, --project and --each-user: a share is that of one user, "
                "group or project");
        holder = {kind, name};
    };
    for (const ShareKind kind : {ShareKind::user, ShareKind::group, ShareKind::project}) {
        const std::string word{name_of(kind)};
        add_parsed_option(app, "--" + word, "NAME", "Choose the share of this " + word,
                          [=](Text text) { choose(kind, text); });
    }
    app.add_flag_callback(
        "--each-user", [=] { choose(ShareKind::user, each_user); },
        "Choose the default share, which applies to each user who has no share of their own");
}

/// Adds an option that sets one of the terms, or with the value "none" removes it.
template <class Value>
void add_term(const AddedCommand<ShareCommand>& command, Text name, Text value_name, Text help,
              Value ShareTerms::* term, auto parse) {
    add_parsed_option(command.app, name, value_name, help,
                      [&changes = command.options.changes, name, term, parse](Text text) {
                          const Value value = lower_case(text) == "none" ? Value{} : Value{parse(text)};
                          changes.emplace_back([=](api::ShareRequest& request) {
                              request.*term = value;
                              if (name == "--core-hours") request.restart_budget = true;
                          });
                      });
}

void add_shares(Grammar& grammar, CLI::App& admin) {
    CLI::App& share =
        *admin
             .add_subcommand(
                 "share",
                 "Set, list or remove the weights and limits of users, groups and projects\n"
                 "A share is the fair-share weight and the limits of one user, Unix group or project.")
             ->require_subcommand(1);
    const auto setting = grammar.add(
        share, "set", "Set a share's weight or limits; the value 'none' removes a limit", set_share);
    add_holder_options(setting.app, setting.options.holder);
    const auto parse_count = [](Text text) {
        const int count = to_integer<int>(trim(text)).value_or(-1);
        if (count < 0) refuse("{} is not a whole number, or 'none'", quote(text));
        return count;
    };
    add_term(setting, "--weight", "NUMBER",
             "The fair-share weight. When cores are scarce, weight 3 gets three times as many as weight 1 "
             "(default: 1)",
             &ShareTerms::weight, parse_number);
    add_term(setting, "--max-cores", "N", "The most cores that the share's tasks may use at once",
             &ShareTerms::max_cores, parse_count);
    add_term(setting, "--max-gpus", "N", "The most GPUs that the share's tasks may use at once",
             &ShareTerms::max_gpus, parse_count);
    add_term(setting, "--max-stored", "SIZE",
             "The most input and output data that the gateway stores for the share", &ShareTerms::max_stored,
             parse_size);
    add_term(setting, "--core-hours", "NUMBER", "A budget of core-hours, counted from now",
             &ShareTerms::core_hours, parse_number);
    add_term(setting, "--members", "USER,@GROUP,...",
             "For a project: the users and groups who may submit to it (default: anybody)",
             &ShareTerms::members, comma_list);

    grammar.add(share, "list", "List the shares, with their limits and their current use", list_shares);
    const auto removing = grammar.add(share, "remove", "Remove a share", remove_share);
    add_holder_options(removing.app, removing.options.holder);
}

void add_period(CLI::App& app, Text what, auto& query) {
    add_parsed_option(
        app, "--since", "TIME",
        fmt::format("Show only {} since this time, such as 2d (two days ago), 2030-01-31 or 2030-01-31T18:00",
                    what),
        [&query](Text text) { query.since = parse_past_time(text, time_now()); });
    add_parsed_option(app, "--until", "TIME", fmt::format("Show only {} before this time", what),
                      [&query](Text text) { query.until = parse_past_time(text, time_now()); });
}

void add_audit(Grammar& grammar, CLI::App& admin) {
    const auto command = grammar.add(admin, "audit",
                                     "Show the audit log: who submitted, changed or was refused what\n"
                                     "With --json, each entry is printed as one line of JSON.",
                                     show_audit_log);
    command.app.footer("Example:\n  htcgrid admin audit --user ann --since 7d");
    api::AuditQuery& query = command.options.query;
    add_period(command.app, "entries", query);
    add_text_option(command.app, "--user", "USER",
                    "Show only entries by or about this account or certificate", query.user);
    add_parsed_option(command.app, "--job", "JOB", "Show only entries about this job", [&query](Text text) {
        const auto job = to_integer<std::int64_t>(text);
        if (job.value_or(0) < 1) refuse("{} is not the number of a job", quote(text));
        query.job = JobId{job.value_or(0)};
    });
    add_parsed_option(command.app, "--action", "ACTION",
                      "Show only entries for this action, such as submit or refused",
                      [&query](Text text) { query.action = parse_name<AuditAction>(lower_case(text)); });
    add_parsed_option(command.app, "--after", "ID", "Show only entries after the one with this id",
                      [&query](Text text) {
                          query.after = to_integer<std::int64_t>(text).value_or(-1);
                          if (query.after < 0) refuse("{} is not the id of an entry", quote(text));
                      });
    command.app.add_flag("--follow", command.options.follows, "Keep printing new entries")
        ->excludes("--until");
}

std::pair<std::string, double> parse_benchmark(Text text) {
    const std::size_t equals = text.find('=');
    if (equals == std::string::npos) refuse("give a name and the score of one core, such as HEPscore23=14.5");
    const std::string name = text.substr(0, equals);
    static_cast<void>(one_of(name, std::array{"hepscore23", "hepspec", "si2k"}));
    return {name, parse_number(text.substr(equals + 1))};
}

void add_accounting(Grammar& grammar, CLI::App& admin) {
    const auto command =
        grammar.add(admin, "accounting", "Print the resources that each job has used, including purged jobs",
                    show_accounting);
    command.app.footer("Example:\n  htcgrid admin accounting --since 2030-01-01 --until 2030-02-01 --csv");
    AccountingCommand& options = command.options;
    add_period(command.app, "jobs that have ended", options.query);
    add_text_option(command.app, "--user", "USER", "Show only this user's jobs", options.query.user);
    add_parsed_option(
        command.app, "--format", "FORMAT", "The output format: text, csv, json or apel",
        [&options](Text text) { options.format = one_of(text, std::array{"text", "csv", "json", "apel"}); })
        ->excludes("--json");
    command.app.add_flag_callback(
                   "--csv", [&options] { options.format = "csv"; }, "Print CSV")
        ->excludes("--json", "--format");
    add_parsed_option(command.app, "--benchmark", "NAME=SCORE",
                      "For --format apel: the benchmark score of one core, such as HEPscore23=14.5",
                      [&options](Text text) { options.benchmark = parse_benchmark(text); });
}

}  // namespace

void add_user_options(CLI::App& app, api::UserChoice& choice) {
    add_text_option(app, "--user", "USER", "For administrators: choose this user's jobs instead of your own",
                    choice.user);
    app.add_flag("--all-users", choice.all_users, "For administrators: choose the jobs of all users")
        ->excludes("--user");
}

void add_admin_commands(Grammar& grammar) {
    CLI::App& admin = grammar.add_with_verbs(
        "admin",
        "Drain nodes, ban users, set fair shares, and read the audit log and the accounting\n"
        "These commands are for the gateway's administrators.",
        "htcgrid admin drain --site cluster --by 18:00 --reason 'new disks'\n"
        "  htcgrid admin share set --group physics --weight 3 --max-cores 500");
    grammar.add(admin, "status",
                "Show what is drained, who is banned, and whether the gateway accepts new jobs",
                show_admin_status);
    for (const auto add : {add_drains, add_bans, add_access, add_shares, add_audit, add_accounting})
        add(grammar, admin);
    grammar.add(admin, "reload", "Make every service read its settings again", reload_settings);
}

}  // namespace htcgrid::cli
