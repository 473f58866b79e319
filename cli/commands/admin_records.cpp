// The commands admin audit and admin accounting.
#include <thread>

#include "cli/commands/admin_commands.hpp"
#include "cli/display/apel.hpp"
#include "cli/display/terminal.hpp"
#include "libhtcgrid/base/csv.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/program.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/base/units.hpp"

namespace htcgrid::cli {
namespace {

void check_period(const auto& query) {
    if (query.since && query.until && *query.until <= *query.since)
        refuse("--until is not later than --since; a duration such as 7d counts back from now");
}

TableRow audit_row(const AuditEntry& entry) {
    const bool names_owner = !entry.owner.empty() && entry.owner != entry.account;
    return {format_time(entry.at),
            or_dash(entry.account),
            entry.protocol,
            or_dash(entry.address),
            or_dash(entry.token.empty() ? entry.subject : entry.token),
            std::string{name_of(entry.action)},
            entry.job ? std::to_string(number(*entry.job)) : "-",
            names_owner ? fmt::format("({}) {}", entry.owner, entry.detail) : entry.detail};
}

std::string format_entries(std::span<const AuditEntry> entries, bool as_json, bool with_heading) {
    std::string lines;
    std::vector<TableRow> rows;
    if (with_heading)
        rows.push_back({"TIME", "ACCOUNT", "PROTOCOL", "FROM", "CREDENTIAL", "ACTION", "JOB", "DETAIL"});
    for (const AuditEntry& entry : entries) {
        if (as_json) {
            lines += api::to_json(entry) + "\n";
        } else {
            rows.push_back(audit_row(entry));
        }
    }
    return as_json ? lines : format_table(rows);
}

/// A follower outlasts a restart of the gateway, however long that takes.
api::AuditPage next_audit_page(api::Gateway& gateway, const api::AuditQuery& query, bool is_following) {
    try {
        return api::parse_reply<api::AuditPage>(ask_as_admin(gateway, "POST", "audit", api::to_json(query)));
    } catch (const Error& error) {
        if (!is_following || error.kind() != ErrorKind::unavailable) throw;
        note(fmt::format("Trying again, since {}", error.what()));
        return {.next = query.after};
    }
}

void for_each_record(api::Gateway& gateway, api::AccountingQuery query,
                     const std::function<void(const JobRecord&)>& visit) {
    for (bool has_more = true; has_more; has_more = query.after.has_value()) {
        const auto page = api::parse_reply<api::AccountingPage>(
            ask_as_admin(gateway, "POST", "accounting", api::to_json(query)));
        std::ranges::for_each(page.records, visit);
        query.after = page.next;
    }
}

void print_records_as_csv(api::Gateway& gateway, const api::AccountingQuery& query) {
    // The heading waits for the first answer, so that a refusal prints nothing.
    std::string text =
        "job,user,group,project,subject,name,cores,submitted,started,ended,state,tasks,core_hours,cpu_hours,"
        "peak_memory\n";
    const auto time = [](std::optional<Timestamp> when) { return when ? format_utc(*when) : ""; };
    for_each_record(gateway, query, [&](const JobRecord& it) {
        print(std::exchange(text, {}) +
              format_csv_row({std::to_string(number(it.job)), it.user, it.group, it.project, it.subject,
                              it.name, std::to_string(it.cores), time(it.submitted), time(it.started),
                              time(it.ended), it.state ? std::string{name_of(*it.state)} : "",
                              std::to_string(it.tasks), fmt::format("{:.6f}", it.core_hours),
                              fmt::format("{:.6f}", it.cpu_hours), std::to_string(it.peak_memory)}));
    });
    print(text);
}

void print_records_as_json(api::Gateway& gateway, const api::AccountingQuery& query) {
    const char* const opening = R"({"records":[)";
    bool is_first = true;
    for_each_record(gateway, query, [&](const JobRecord& it) {
        print((std::exchange(is_first, false) ? opening : ",") + api::to_json(it));
    });
    print_line(fmt::format("{}]}}", is_first ? opening : ""));
}

void print_records_as_table(api::Gateway& gateway, const api::AccountingQuery& query) {
    std::vector<TableRow> rows{
        {"JOB", "USER", "GROUP", "PROJECT", "NAME", "ENDED", "STATE", "TASKS", "CORE-HOURS", "CERTIFICATE"}};
    for_each_record(gateway, query, [&](const JobRecord& it) {
        rows.push_back({std::to_string(number(it.job)), it.user, or_dash(it.group), or_dash(it.project),
                        it.name, it.ended ? format_time(*it.ended) : "-",
                        it.state ? std::string{name_of(*it.state)} : "-", with_commas(it.tasks),
                        fmt::format("{:.3f}", it.core_hours), or_dash(it.subject)});
    });
    rows.size() == 1 ? note("No jobs.") : print(format_table(rows));
}

void print_records_for_apel(api::Gateway& gateway, const AccountingCommand& command) {
    const ApelSite site{gateway.load().listing, command.benchmark};
    std::string heading{apel_heading};
    for_each_record(gateway, command.query, [&](const JobRecord& it) {
        if (const auto record = format_apel_record(it, site)) print(std::exchange(heading, {}) + *record);
    });
    if (!heading.empty()) note("No job that has run has ended in that time, so there is no APEL message.");
}

}  // namespace

int show_audit_log(const AuditCommand& command) {
    check_period(command.query);
    api::Gateway gateway = api::Gateway::from_environment();
    api::AuditQuery query = command.query;
    bool has_printed = false;
    for (bool is_first = true;; is_first = false) {
        const api::AuditPage page = next_audit_page(gateway, query, command.follows && !is_first);
        if (!page.entries.empty())
            print(format_entries(page.entries, command.json, !std::exchange(has_printed, true)));
        query.after = page.next;
        if (page.more) continue;
        if (!command.follows) break;
        std::this_thread::sleep_for(std::chrono::milliseconds{500});
    }
    if (!has_printed && !command.json) note("No entries.");
    return exit_success;
}

int show_accounting(const AccountingCommand& command) {
    check_period(command.query);
    if (command.benchmark && command.format != "apel") refuse("--benchmark is for --format apel");
    api::Gateway gateway = api::Gateway::from_environment();
    if (command.json || command.format == "json") {
        print_records_as_json(gateway, command.query);
    } else if (command.format == "csv") {
        print_records_as_csv(gateway, command.query);
    } else if (command.format == "apel") {
        print_records_for_apel(gateway, command);
    } else {
        print_records_as_table(gateway, command.query);
    }
    return exit_success;
}

}  // namespace htcgrid::cli
