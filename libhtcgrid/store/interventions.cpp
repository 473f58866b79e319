#include "libhtcgrid/store/interventions.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/store/actions.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "schemas/interventions.sql.hpp"

namespace htcgrid::store {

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
        tasks = act_on(ledger, {job}, action);
        if (tasks == 0 && earlier && earlier->notice == notice) return;
        ledger.connection().send(sql::note_intervention, job, action, notice);
        ledger.touch(job);
        ledger.audit({audit_action_of(action), job, row->owner, notice});
    });
    return tasks;
}

std::optional<Intervention> find_intervention(db::Connection& connection, JobId job) {
    const db::Rows rows = connection.run(sql::find_intervention, job);
    if (rows.empty()) return std::nullopt;
    Intervention found;
    rows.front().read(found.action, found.notice);
    return found;
}

void overrule_intervention(db::Connection& connection, JobId job) {
    const std::optional<Intervention> found = find_intervention(connection, job);
    if (!found) return;
    if (found->action == Action::hold)
        fail(ErrorKind::conflict, "job {} is {}: only an administrator can release it", number(job),
             found->notice);
    connection.send(sql::forget_intervention, job);
}

}  // namespace htcgrid::store
