#include "libhtcgrid/store/interventions.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/store/actions.hpp"
#include "libhtcgrid/store/awaited_inputs.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "schemas/interventions.sql.hpp"

namespace htcgrid::store {
namespace {

std::int64_t release_all_but_owners_holds(Ledger& ledger, JobId job) {
    std::int64_t tasks = 0;
    std::int64_t next = 0;
    const auto release_up_to = [&](std::int64_t last) {
        if (next > last) return;
        tasks += act_on(ledger, job, {static_cast<TaskIndex>(next), static_cast<TaskIndex>(last)},
                        Action::release);
    };
    for (db::Row row : ledger.connection().run(sql::read_owners_holds, job)) {
        release_up_to(row.next<std::int64_t>() - 1);
        next = row.next<std::int64_t>() + 1;
    }
    release_up_to(highest_index);
    return tasks;
}

std::int64_t act_as_administrator(Ledger& ledger, JobId job, Action action) {
    const bool is_held = is_held_by_administrator(ledger.connection(), job);
    if (action == Action::release && find_awaited(ledger.connection(), job)) return 0;
    if (action == Action::release && is_held) return release_all_but_owners_holds(ledger, job);
    if (action == Action::hold && !is_held) ledger.connection().send(sql::note_owners_holds, job);
    return act_on(ledger, {job}, action);
}

}  // namespace

std::int64_t intervene(Database& database, JobId job, Action action, const std::string& cause) {
    constexpr std::array participles{"cancelled", "held", "released"};
    const std::string notice = fmt::format("{} {}", participles.at(static_cast<std::size_t>(action)), cause);
    std::int64_t tasks = 0;
    database.change([&](Ledger& ledger) {
        tasks = 0;
        ledger.lock({job});
        const JobRow* const row = ledger.find(job);
        if (row == nullptr) return;
        // A job that has ended can still be held against a retry, and released from that.
        if (action == Action::cancel && has_ended(row->state())) return;
        const std::optional<Intervention> earlier = find_intervention(ledger.connection(), job);
        tasks = act_as_administrator(ledger, job, action);
        if (tasks == 0 && earlier && earlier->notice == notice) return;
        if (tasks == 0 && action == Action::release && !is_held_by_administrator(ledger.connection(), job))
            return;
        ledger.connection().send(sql::note_intervention, job, action, notice);
        ledger.touch(job);
        ledger.audit({audit_action_of(action), job, row->owner, notice});
    });
    return tasks;
}

bool is_held_by_administrator(db::Connection& connection, JobId job) {
    return connection.run(sql::is_held_by_administrator, job).front().next<bool>();
}

std::optional<Intervention> find_intervention(db::Connection& connection, JobId job) {
    const db::Rows rows = connection.run(sql::find_intervention, job);
    if (rows.empty()) return std::nullopt;
    Intervention found;
    rows.front().read(found.action, found.notice);
    return found;
}

void check_not_held(db::Connection& connection, JobId job) {
    if (const auto awaited = find_awaited(connection, job))
        fail(ErrorKind::conflict, "job {} cannot run before {}", number(job), *awaited);
    const std::optional<Intervention> found = find_intervention(connection, job);
    if (found && found->action == Action::hold)
        fail(ErrorKind::conflict, "job {} is {}: only an administrator can release it", number(job),
             found->notice);
}

void forget_intervention(db::Connection& connection, JobId job) {
    connection.send(sql::forget_intervention, job);
}

}  // namespace htcgrid::store
