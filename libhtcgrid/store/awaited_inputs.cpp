#include "libhtcgrid/store/awaited_inputs.hpp"

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/store/actions.hpp"
#include "libhtcgrid/store/interventions.hpp"
#include "libhtcgrid/store/sealing.hpp"
#include "libhtcgrid/store/specs.hpp"
#include "schemas/awaited_inputs.sql.hpp"
#include "schemas/submit.sql.hpp"

namespace htcgrid::store {

void await_inputs(Ledger& ledger, JobId job, const std::string& awaited) {
    ledger.connection().send(sql::set_awaited, job, awaited);
    ledger.touch(job);
}

void keep_input(Ledger& ledger, JobId job, const std::string& digest) {
    const db::Rows missing =
        ledger.connection().run(sql::attach_files, job, ledger.find(job)->owner,
                                db::column(std::array{digest}), db::column(std::array{0}));
    if (!missing.empty())
        fail(ErrorKind::unavailable, "the file was purged while it was being sent", Remedy{"send it again"});
}

void start_with_inputs(Ledger& ledger, JobId job, std::vector<InputFile> inputs) {
    db::Connection& connection = ledger.connection();
    std::optional<TaskSpec> task = read_own_spec(connection, job, 1);
    if (!task) fail_on_other_secret("the job's description");
    task->inputs = std::move(inputs);
    connection.send(sql::end_awaiting, job, db::bytea(seal_bytes(encode(*task))));
    if (!is_held_by_administrator(connection, job)) act_on(ledger, {job}, Action::release);
}

std::optional<std::string> find_awaited(db::Connection& connection, JobId job) {
    const db::Rows rows = connection.run(sql::read_awaited, job);
    return rows.empty() ? std::nullopt : std::optional{rows.front().next<std::string>()};
}

}  // namespace htcgrid::store
