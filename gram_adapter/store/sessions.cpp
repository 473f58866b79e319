#include "gram_adapter/store/sessions.hpp"

#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/store/actions.hpp"
#include "libhtcgrid/store/awaited_inputs.hpp"
#include "libhtcgrid/store/file_store.hpp"
#include "libhtcgrid/store/incoming_file.hpp"
#include "libhtcgrid/store/purge.hpp"
#include "schemas/grid_jobs.sql.hpp"
#include "schemas/interventions.sql.hpp"
#include "schemas/sessions.sql.hpp"

namespace htcgrid::store {
namespace {

/// How soon a cleaned job that is still stopping is looked at again.
constexpr Duration cleaning_interval = std::chrono::seconds{2};

std::vector<GridSession> own_sessions(const db::Rows& rows, const auth::Caller& caller) {
    std::vector<GridSession> sessions;
    for (db::Row row : rows) {
        GridSession one;
        row.read(one.id, one.key, one.owner, one.subject, one.job, one.awaits_inputs, one.failure);
        if (caller.owns(one.owner, one.subject)) sessions.push_back(std::move(one));
    }
    return sessions;
}

SessionInput read_session_input(db::Row row) {
    SessionInput input;
    row.read(input.name, input.executable, input.digest, input.size);
    return input;
}

std::optional<std::string> missing_input(db::Connection& connection, GridJobId id) {
    const db::Rows rows = connection.run(sql::find_missing_input, id);
    return rows.empty() ? std::nullopt : std::optional{rows.front().next<std::string>()};
}

/// Returns whether an input is missing.
bool note_missing_input(Ledger& ledger, GridJobId id, JobId job) {
    const std::optional<std::string> name = missing_input(ledger.connection(), id);
    if (name) await_inputs(ledger, job, "its client has uploaded " + quote(*name));
    return name.has_value();
}

/// Locks the job, and returns whether it takes inputs.
bool takes_inputs(Ledger& ledger, const GridSession& session, Duration upload_timeout) {
    return !has_ended(lock_target(ledger, session.owner, {session.job})) &&
           postpone_uploads(ledger.connection(), session, upload_timeout);
}

void start_session(Ledger& ledger, const GridSession& session) {
    std::vector<InputFile> inputs;
    for (const SessionInput& input : read_session_inputs(ledger.connection(), session))
        inputs.push_back({input.name, input.digest.value_or(""), input.executable});
    ledger.connection().send(sql::end_uploads, session.id);
    start_with_inputs(ledger, session.job, std::move(inputs));
}

void delete_files_if_ended(Ledger& ledger, GridJobId id, std::optional<JobId> job) {
    const JobRow* const row = job ? ledger.find(*job) : nullptr;
    if (row != nullptr && !has_ended(row->state())) {
        ledger.connection().send(sql::set_session_due, id, cleaning_interval);
        ledger.hint().terminations = true;
        return;
    }
    if (row != nullptr) purge_files_of(ledger, row->id);
    ledger.connection().send(sql::remove_session, id);
}

void fail_for_missing_input(Ledger& ledger, GridJobId id, JobId job) {
    db::Connection& connection = ledger.connection();
    const JobRow* const row = ledger.find(job);
    if (row == nullptr || has_ended(row->state()))
        return connection.send(sql::set_session_due, id, std::optional<Duration>{});
    const std::string failure =
        fmt::format("its client never uploaded {}", quote(missing_input(connection, id).value_or("")));
    if (connection.run(sql::fail_overdue_session, id, failure).empty()) return;
    act_on(ledger, {job}, Action::cancel);
    connection.send(sql::note_intervention, job, Action::cancel, "cancelled because " + failure);
    ledger.audit({AuditAction::cancel, job, row->owner, failure});
}

}  // namespace

void add_session(Ledger& ledger, const GridJob& job, const std::vector<SessionInput>& inputs,
                 Duration upload_timeout) {
    ledger.connection().send(
        sql::add_session, job.id, inputs.empty() ? std::nullopt : std::optional{upload_timeout},
        db::bytea_column(inputs, &SessionInput::name), db::column(inputs, &SessionInput::executable));
    if (inputs.empty()) return;
    note_missing_input(ledger, job.id, job.job.value_or(JobId{}));
    if (upload_timeout < 2 * reaping_interval) ledger.hint().terminations = true;
}

std::map<std::string, GridSession> find_sessions(db::Connection& connection, const auth::Caller& caller,
                                                 const std::vector<std::string>& keys) {
    std::map<std::string, GridSession> found;
    for (const GridSession& session :
         own_sessions(connection.run(sql::find_sessions, db::column(keys, printable)), caller))
        found[session.key] = session;
    return found;
}

std::vector<GridSession> list_sessions(db::Connection& connection, const auth::Caller& caller) {
    const std::set<std::string> accounts{caller.accounts.begin(), caller.accounts.end()};
    return own_sessions(connection.run(sql::list_sessions, db::column(accounts)), caller);
}

std::vector<SessionInput> read_session_inputs(db::Connection& connection, const GridSession& session) {
    std::vector<SessionInput> inputs;
    for (const db::Row row : connection.run(sql::read_session_inputs, session.id))
        inputs.push_back(read_session_input(row));
    return inputs;
}

std::optional<SessionInput> find_session_input(db::Connection& connection, const GridSession& session,
                                               const std::string& name) {
    const db::Rows rows = connection.run(sql::find_session_input, session.id, db::bytea(name));
    return rows.empty() ? std::nullopt : std::optional{read_session_input(rows.front())};
}

bool postpone_uploads(db::Connection& connection, const GridSession& session, Duration upload_timeout) {
    return !connection.run(sql::postpone_uploads, session.id, upload_timeout).empty();
}

void put_session_input(Database& database, const GridSession& session, const SessionInput& input,
                       Duration upload_timeout) {
    db::Connection& connection = database.connection();
    database.change([&](Ledger& ledger) {
        if (!takes_inputs(ledger, session, upload_timeout)) {
            if (find_session_input(connection, session, input.name).value_or(SessionInput{}).digest ==
                input.digest)
                return;
            fail(ErrorKind::conflict, "the job takes no more input files");
        }
        keep_input(ledger, session.job, input.digest.value_or(""));
        const bool is_undeclared =
            connection
                .run(sql::put_session_input, session.id, db::bytea(input.name), input.digest, input.size)
                .front()
                .next<bool>();
        if (is_undeclared &&
            connection.run(sql::count_session_inputs, session.id).front().next<std::int64_t>() >
                limits::files_per_task)
            fail(ErrorKind::too_large, "the limit is {} input files", with_commas(limits::files_per_task));
        if (!note_missing_input(ledger, session.id, session.job)) start_session(ledger, session);
    });
}

bool remove_session_input(Database& database, const GridSession& session, const std::string& name,
                          Duration upload_timeout) {
    bool is_removed = false;
    database.change([&](Ledger& ledger) {
        is_removed = takes_inputs(ledger, session, upload_timeout);
        if (!is_removed) return;
        ledger.connection().run(sql::put_session_input, session.id, db::bytea(name),
                                std::optional<std::string>{}, 0);
        note_missing_input(ledger, session.id, session.job);
    });
    return is_removed;
}

void cancel_session(Database& database, const GridSession& session) {
    database.change([&](Ledger& ledger) {
        if (has_ended(lock_target(ledger, session.owner, {session.job}))) return;
        act_on(ledger, {session.job}, Action::cancel);
        ledger.connection().send(sql::free_client_id, session.id);
        ledger.audit({AuditAction::cancel, session.job, session.owner});
    });
}

void clean_session(Database& database, const GridSession& session) {
    database.change([&](Ledger& ledger) {
        if (!has_ended(lock_target(ledger, session.owner, {session.job})))
            act_on(ledger, {session.job}, Action::cancel);
        // A retry would lack its inputs, and no client could fetch its outputs.
        await_inputs(ledger, session.job, "it is submitted anew, since its client has cleaned it");
        ledger.connection().send(sql::mark_grid_jobs_destroyed, db::column(std::array{session.id}));
        ledger.audit({AuditAction::destroy, session.job, session.owner});
        delete_files_if_ended(ledger, session.id, session.job);
    });
    remove_discarded_files(database.connection());
}

std::optional<Duration> reap_sessions(Database& database) {
    db::Connection& connection = database.connection();
    remove_broken_uploads(connection);
    const db::Rows due = connection.run(sql::find_due_sessions);
    for (db::Row row : due) {
        GridJobId id{};
        std::optional<JobId> job;
        bool is_cleaned = false;
        row.read(id, job, is_cleaned);
        database.change([&](Ledger& ledger) {
            if (job) ledger.lock({*job});
            job && !is_cleaned ? fail_for_missing_input(ledger, id, *job)
                               : delete_files_if_ended(ledger, id, job);
        });
    }
    if (!due.empty()) remove_discarded_files(connection);
    return connection.run(sql::time_to_next_session).front().next<std::optional<Duration>>();
}

}  // namespace htcgrid::store
