#include "gram_adapter/store/grid_jobs.hpp"

#include <algorithm>
#include <map>

#include "gram_adapter/store/progress.hpp"
#include "gram_adapter/store/subscriptions.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/host.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/indices.hpp"
#include "libhtcgrid/model/stages.hpp"
#include "libhtcgrid/model/validate.hpp"
#include "libhtcgrid/store/actions.hpp"
#include "libhtcgrid/store/gangs.hpp"
#include "libhtcgrid/store/interventions.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "libhtcgrid/store/sealing.hpp"
#include "libhtcgrid/store/sites.hpp"
#include "schemas/credentials.sql.hpp"
#include "schemas/grid_jobs.sql.hpp"

namespace htcgrid::store {
namespace {

/// Thrown to roll back a submission when another one with the same client id has committed first.
struct DuplicateClientId : std::exception {};

using Queues = std::map<const NewGridJob*, Admitted>;

void check_room_for_subjobs(db::Connection& connection, const NewGridJob& wanted, const Queues& queues) {
    for (const SiteInfo& site : read_sites(connection)) {
        if (!site.definition) continue;
        const auto subjobs = std::ranges::count(wanted.subjobs, site.name, [&](const NewGridJob& subjob) {
            return queues.at(&subjob).largest().demand.site;
        });
        const int most = std::min(site.definition->max_partitions,
                                  site.definition->max_per_user.value_or(site.definition->max_partitions));
        if (subjobs > most)
            refuse("a joint start of {} subjobs needs as many allocations at site {}, which allows {}",
                   subjobs, quote(site.name), most);
    }
}

void admit(db::Connection& connection, const std::string& owner, const NewGridJob& wanted, Queues& queues) {
    if (wanted.job) {
        validate(*wanted.job);
        queues[&wanted] = admit_job(connection, owner, *wanted.job);
    }
    for (const NewGridJob& subjob : wanted.subjobs) {
        admit(connection, owner, subjob, queues);
        if (wanted.coupling && (!subjob.job || queues.at(&subjob).largest().queue))
            refuse("in a joint start each subjob needs a batch site, and no holdState that cannot be met");
    }
    if (wanted.coupling) check_room_for_subjobs(connection, wanted, queues);
}

void add_gang_of_subjobs(Ledger& ledger, const NewGridJob& wanted, const GridJob& added,
                         const Queues& queues) {
    std::vector<GangMember> members;
    for (std::size_t i = 0; i < wanted.subjobs.size(); ++i) {
        const Demand& demand = queues.at(&wanted.subjobs[i]).largest().demand;
        members.push_back({demand, added.subjobs[i].job.value_or(JobId{}), 1, fmt::format("subjob{}", i + 1),
                           demand.resources.nodes * demand.resources.cpus});
    }
    add_gang(ledger.connection(), wanted.coupling.value_or(GangOptions{}), members);
}

void apply_project(const auth::Caller& caller, NewGridJob& wanted) {
    if (wanted.job) wanted.job->project = caller.project_for(wanted.job->project);
    for (NewGridJob& subjob : wanted.subjobs) apply_project(caller, subjob);
}

void check_staged_total(const NewGridJob& wanted) {
    std::int64_t tasks = 0;
    for (const NewGridJob& subjob : wanted.subjobs) {
        if (subjob.job && !stage_tasks(*subjob.job).empty()) tasks += size_of(indices_of(*subjob.job));
    }
    if (tasks > limits::staged_tasks) {
        fail(ErrorKind::too_large, "the subjobs with stages have {} tasks, and the limit is {}",
             with_commas(tasks), with_commas(limits::staged_tasks), Remedy{"split them up"});
    }
}

GridJob add(Ledger& ledger, const GridSubmission& submission, const NewGridJob& wanted,
            std::optional<GridJobId> parent, Queues& queues) {
    const auth::Caller& caller = submission.caller;
    GridJob added{.key = wanted.key,
                  .owner = caller.account(),
                  .subject = caller.subject,
                  .unmet = wanted.unmet,
                  .protocol = submission.protocol,
                  .awaits_commit = submission.awaits_commit};
    if (!wanted.job && !wanted.unmet && wanted.subjobs.empty())
        added.outcome = {.milestones = {{Phase::done}}, .exit_code = 0};
    if (!parent) added.ends_at = submission.ends_at;
    if (wanted.job) {
        SubmitSettings settings = submission.submit_settings;
        if (submission.job.coupling) settings.max_losses = 0;  // A subjob must not start again alone.
        add_own_queues(ledger.connection(), queues.at(&wanted));
        added.job = add_job(ledger, *wanted.job, queues.at(&wanted), settings);
    }
    if (added.job) attach_credentials(ledger.connection(), caller, *added.job, wanted.credentials);
    const db::Rows rows =
        ledger.connection().run(sql::add_grid_job, added.key, added.owner, added.subject,
                                parent ? std::nullopt : submission.client_id, parent, added.job, added.unmet,
                                db::bytea(seal_bytes(wanted.description)), added.ends_at, added.protocol,
                                added.awaits_commit, added.outcome ? added.outcome->exit_code : std::nullopt);
    if (rows.empty()) throw DuplicateClientId{};
    added.id = rows.front().next<GridJobId>();
    if (!wanted.job && wanted.subjobs.empty())
        ledger.audit(
            {.action = AuditAction::submit, .owner = added.owner, .detail = "a request with nothing to run"});
    for (const NewGridJob& subjob : wanted.subjobs)
        added.subjobs.push_back(add(ledger, submission, subjob, added.id, queues));
    if (wanted.coupling) add_gang_of_subjobs(ledger, wanted, added, queues);
    return added;
}

std::optional<GridJob> read_first(db::Connection& connection, const db::Rows& ids) {
    std::vector<GridJob> found = read_grid_jobs(connection, ids.first_column<GridJobId>());
    return found.empty() ? std::nullopt : std::optional{std::move(found.front())};
}

/// `next` iterates over the progress of the jobs behind the grid job and its subjobs.
Progress assemble(const GridJob& job, std::vector<Progress>::const_iterator& next) {
    if (job.job) return *next++;
    if (job.unmet) return failed_with({.unmet = job.unmet});
    if (job.outcome) return *job.outcome;
    std::vector<Progress> all;
    all.reserve(job.subjobs.size());
    for (const GridJob& subjob : job.subjobs) all.push_back(assemble(subjob, next));
    return combine(all);
}

void change_jobs(Database& database, const GridJob& job, AuditAction action,
                 const std::function<void(Ledger&, JobId)>& change,
                 const std::function<void(Ledger&)>& then = {}) {
    database.change([&](Ledger& ledger) {
        const std::vector<JobId> jobs = job.jobs();
        ledger.lock(jobs);
        // Queue the callbacks first, or subscribers would never learn of a hold that this change ends.
        ledger.hint().callbacks = queue_callbacks(ledger.connection(), jobs);
        for (const JobId id : jobs) {
            if (ledger.find(id) == nullptr) continue;
            if (action == AuditAction::release) check_not_held(ledger.connection(), id);
            change(ledger, id);
            ledger.audit({action, id, job.owner});
        }
        if (then) then(ledger);
    });
}

}  // namespace

std::vector<JobId> GridJob::jobs() const {
    std::vector<JobId> ids;
    if (job) ids.push_back(*job);
    for (const GridJob& subjob : subjobs) {
        if (subjob.job) ids.push_back(*subjob.job);
    }
    return ids;
}

std::optional<GridJob> find_by_client_id(db::Connection& connection, const auth::Caller& caller,
                                         const std::string& client_id) {
    return read_first(connection, connection.run(sql::find_grid_job_by_client_id, client_id, caller.account(),
                                                 caller.subject));
}

std::optional<GridJob> submit_grid_job(Database& database, GridSubmission submission,
                                       const std::function<void(Ledger&, const GridJob&)>& also_add) {
    apply_project(submission.caller, submission.job);
    check_staged_total(submission.job);
    Queues queues;
    admit(database.connection(), submission.caller.account(), submission.job, queues);
    GridJob added;
    try {
        database.change([&](Ledger& ledger) {
            Queues own = queues;  // The transaction may start over.
            added = add(ledger, submission, submission.job, std::nullopt, own);
            also_add(ledger, added);
        });
    } catch (const DuplicateClientId&) {
        return std::nullopt;
    }
    announce_termination(database, added.ends_at);
    return added;
}

GridJob find_grid_job(db::Connection& connection, const auth::Caller& caller, const std::string& key,
                      GridProtocol protocol) {
    auto found = read_first(connection, connection.run(sql::find_grid_job, printable(key), protocol));
    if (!found || !caller.owns(found->owner, found->subject))
        fail(ErrorKind::not_found, "there is no job {}", quote(key));
    return std::move(*found);
}

std::vector<GridJob> read_grid_jobs(db::Connection& connection, std::span<const GridJobId> ids) {
    std::vector<GridJob> jobs;
    if (ids.empty()) return jobs;
    for (db::Row row : connection.run(sql::read_grid_jobs, db::column(ids))) {
        const GridJobId asked = ids[row.next<std::size_t>() - 1];
        GridJob job;
        row.read(job.id, job.key, job.owner, job.subject, job.job, job.unmet, job.ends_at, job.protocol,
                 job.awaits_commit, job.lost_stream, job.loss, job.own_credential, job.sealed_proxy);
        const auto exit_code = row.next<std::optional<int>>();
        if (const auto fault = row.next<std::optional<std::string>>())
            job.outcome = failed_with({.reason = row.next<Reason>(), .description = *fault});
        if (exit_code && !job.outcome) job.outcome = {.milestones = {{Phase::done}}};
        if (job.outcome) job.outcome->exit_code = exit_code;
        (job.id == asked ? jobs : jobs.back().subjobs).push_back(std::move(job));
    }
    return jobs;
}

std::string read_description(db::Connection& connection, GridJobId id) {
    const db::Rows rows = connection.run(sql::read_grid_description, id);
    if (rows.empty()) fail(ErrorKind::not_found, "the job has just been purged");
    return open_bytes(rows.front().next<std::string_view>(), "the job's description");
}

std::vector<Progress> read_progress(db::Connection& connection, std::span<const GridJob> jobs) {
    std::vector<JobId> ids;
    for (const GridJob& job : jobs) std::ranges::copy(job.jobs(), std::back_inserter(ids));
    const std::vector<Progress> of_ids = read_progress(connection, ids);
    auto next = of_ids.begin();
    std::vector<Progress> all;
    all.reserve(jobs.size());
    for (const GridJob& job : jobs) all.push_back(assemble(job, next));
    return all;
}

void release(Database& database, const GridJob& job) {
    change_jobs(database, job, AuditAction::release,
                [](Ledger& ledger, JobId id) { act_on(ledger, {id}, Action::release); });
}

bool commit(Database& database, const GridJob& job) {
    bool is_in_time = false;
    change_jobs(database, job, AuditAction::release, [&](Ledger& ledger, JobId id) {
        is_in_time = !ledger.connection().run(sql::commit_grid_job, job.id).empty();
        if (is_in_time) act_on(ledger, {id}, Action::release);
    });
    return is_in_time;
}

void cancel(Database& database, const GridJob& job) {
    change_jobs(database, job, AuditAction::cancel, [&](Ledger& ledger, JobId id) {
        // Otherwise it would look like a job whose commit never came.
        if (job.awaits_commit) ledger.connection().run(sql::commit_grid_job, job.id);
        cancel_except_clean_up(ledger, id);
    });
}

void destroy(Database& database, const GridJob& job) {
    std::vector<GridJobId> ids{job.id};
    for (const GridJob& subjob : job.subjobs) ids.push_back(subjob.id);
    change_jobs(database, job, AuditAction::destroy, cancel_except_clean_up, [&](Ledger& ledger) {
        ledger.connection().run(sql::mark_grid_jobs_destroyed, db::column(ids));
    });
}

void save_outcome(Ledger& ledger, JobId job) {
    db::Connection& connection = ledger.connection();
    if (!connection.run(sql::is_grid_job, job).front().next<bool>()) return;
    if (queue_callbacks(connection, {&job, 1})) ledger.hint().callbacks = true;
    const auto [milestones, exit_code, fault] = read_progress(connection, {&job, 1}).front();
    connection.run(sql::save_grid_outcome, job, exit_code.value_or(0),
                   fault ? std::optional{printable(fault->description)} : std::nullopt,
                   fault ? std::optional{fault->reason} : std::nullopt);
}

void end_grid_job_at(Database& database, GridJobId id, std::optional<Timestamp> time) {
    database.connection().run(sql::end_grid_job_at, id, time);
    announce_termination(database, time);
}

void postpone_commit(db::Connection& connection, GridJobId id, Duration delay) {
    connection.run(sql::postpone_commit, id, delay);
}

void set_own_credential(Ledger& ledger, const GridJob& job, const SealedProxy& proxy) {
    db::Connection& connection = ledger.connection();
    ledger.lock(job.jobs());
    const JobRow* const row = job.job ? ledger.find(*job.job) : nullptr;
    const bool is_live = row != nullptr && !has_ended(row->state());
    std::optional<CredentialId> id = job.own_credential;
    if (!id || !refresh_credential(connection, *id, proxy)) {
        const auth::Caller owner{{job.owner}, job.subject};
        const std::string key = add_credential(connection, job.owner, proxy);
        id = find_credential(connection, owner, key).id;
        connection.run(sql::set_own_credential, job.id, id);
        if (is_live) attach_credentials(connection, owner, row->id, {{every_index, key}});
    }
    if (is_live) return;
    end_credential_at(connection, *id, Timestamp{});
    ledger.hint().terminations = true;
}

std::optional<Duration> reap_resources(Database& database) {
    db::Connection& connection = database.connection();
    const auto time_to_next = [&] {
        return connection.run(sql::time_to_next_termination).front().next<std::optional<Duration>>();
    };
    if (const auto left = time_to_next(); !left || *left > Duration{}) return left;
    const auto expired = connection.run(sql::find_expired_grid_jobs).first_column<GridJobId>();
    for (const GridJob& job : read_grid_jobs(connection, expired)) destroy(database, job);
    connection.run(sql::reap_grid_jobs);
    connection.run(sql::reap_credentials);
    return time_to_next();
}

void announce_termination(const Database& database, std::optional<Timestamp> time) {
    if (time && *time < time_now() + 2 * reaping_interval) database.announce({.terminations = true});
}

}  // namespace htcgrid::store
