#include "libhtcgrid/store/audit.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "schemas/audit.sql.hpp"

namespace htcgrid::store {
namespace {

constexpr std::size_t longest_audit_field = 1000;

/// A refused caller chooses much of this text.
std::string as_audit_field(const std::string& text) {
    return printable(std::string_view{text}.substr(0, longest_audit_field));
}

}  // namespace

void write_audit_entries(db::Connection& connection, const Requester& requester,
                         std::span<const AuditEvent> events) {
    if (events.empty()) return;
    connection.send(sql::add_audit_entries, as_audit_field(requester.account),
                    as_audit_field(requester.subject), requester.token, as_audit_field(requester.address),
                    requester.protocol, db::column(events, &AuditEvent::action),
                    db::column(events, &AuditEvent::job),
                    db::column(events, [](const AuditEvent& event) { return as_audit_field(event.owner); }),
                    db::column(events, [](const AuditEvent& event) { return as_audit_field(event.detail); }));
}

void audit(Database& database, const AuditEvent& event) {
    write_audit_entries(database.connection(), database.requester(), {&event, 1});
}

api::AuditPage read_audit_log(db::Connection& connection, const api::AuditQuery& query) {
    api::AuditPage page;
    connection.run(sql::read_settled_audit_id).front().read(page.next);
    const auto read = [&](const sql::Query& statement, auto... job) {
        return connection.run(statement, query.after, page.next, query.since.value_or(Timestamp{}),
                              query.until, query.user ? std::optional{printable(*query.user)} : std::nullopt,
                              query.action, limits::page_rows, job...);
    };
    for (db::Row row :
         query.job ? read(sql::read_audit_entries_of_job, *query.job) : read(sql::read_audit_entries)) {
        AuditEntry& entry = page.entries.emplace_back();
        row.read(entry.id, entry.at, entry.action, entry.account, entry.subject, entry.token, entry.address,
                 entry.protocol, entry.job, entry.owner, entry.detail);
    }
    page.more = std::ssize(page.entries) == limits::page_rows;
    if (page.more) page.next = page.entries.back().id;
    return page;
}

bool expire_audit_entries(db::Connection& connection, Duration keep) {
    constexpr int entries_at_once = 5000;
    return connection.run(sql::expire_audit_entries, keep, entries_at_once).front().next<int>() ==
           entries_at_once;
}

void check_reason(const std::string& reason) {
    if (printable(reason) != reason || std::ssize(reason) > limits::label_bytes)
        refuse("a reason is one line of at most {} bytes", limits::label_bytes);
}

}  // namespace htcgrid::store
