#include "libhtcgrid/store/purge.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/model/gang.hpp"
#include "libhtcgrid/store/actions.hpp"
#include "libhtcgrid/store/file_store.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "libhtcgrid/store/output.hpp"
#include "libhtcgrid/store/status.hpp"
#include "schemas/file_store.sql.hpp"
#include "schemas/purge.sql.hpp"

namespace htcgrid::store {
namespace {

/// One transaction deletes at most about this many rows of each table.
constexpr int rows_per_sweep = 5000;
constexpr int jobs_per_sweep = 500;

/// How far the deletion of a job's rows has come. It goes in order of task index and event number.
struct SweepPosition {
    std::int64_t task = whole_job;
    std::int64_t event = 0;
};

constexpr SweepPosition sweep_end{highest_index, std::numeric_limits<std::int64_t>::max() - 1};

/// Appends the job and its child jobs at every depth. If one of them has not ended, it appends nothing and
/// returns that one.
std::optional<JobId> add_family(Ledger& ledger, JobId job, std::vector<JobId>& jobs) {
    const std::size_t earlier = jobs.size();
    jobs.push_back(job);
    for (std::size_t next = earlier; next < jobs.size(); ++next) {
        const JobId member = jobs[next];
        if (!has_ended(ledger.find(member)->state())) {
            jobs.resize(earlier);
            return member;
        }
        std::ranges::copy(ledger.lock_child_jobs(member, every_index, true), std::back_inserter(jobs));
    }
    return std::nullopt;
}

struct Leftovers {
    std::vector<Overflow> overflow;
    std::vector<JobId> to_sweep;
};

/// The jobs must be locked.
Leftovers remove_jobs(Ledger& ledger, std::span<const JobId> jobs, const BeforeRemoval& before_removal) {
    db::Connection& connection = ledger.connection();
    Leftovers leftovers;
    std::vector<JobId> small;
    std::set<std::string> owners;
    std::int64_t rows = 0;
    for (const JobId id : jobs) {
        const JobRow& job = *ledger.find(id);
        const std::int64_t size = std::max(job.counts.total(), job.runs);
        const bool fits = rows + size <= rows_per_sweep;
        (fits ? small : leftovers.to_sweep).push_back(id);
        rows += fits ? size : 0;
        owners.insert(job.owner);
        if (before_removal) before_removal(ledger, id);
        ledger.hint().jobs.insert(id);
    }
    ledger.hint().job_ended = true;
    connection.send(sql::purge_tasks, db::column(small), whole_job, sweep_end.task, 0, sweep_end.event);
    connection.send(sql::add_purged_jobs, db::column(leftovers.to_sweep));
    for (db::Row row : connection.run(sql::purge_overflows, db::column(jobs))) {
        if (Overflow overflow = read_overflow(row); !overflow.path.empty())
            leftovers.overflow.push_back(std::move(overflow));
    }
    std::vector<std::int64_t> files;
    Timestamp submitted;
    for (db::Row row : connection.run(sql::purge_jobs, db::column(jobs)))
        row.read(files.emplace_back(), submitted);
    if (!files.empty()) ledger.hint().purged_inputs = true;
    if (has_file_store()) connection.send(sql::discard_job_directories, db::column(jobs));
    for (const std::string& owner : owners)
        connection.send(sql::purge_files, owner, db::column(files), submitted);
    return leftovers;
}

/// Deletes one batch of rows, and returns where the next batch starts, if there is one.
std::optional<SweepPosition> sweep_some(db::Connection& connection, JobId job, const SweepPosition& from) {
    std::optional<SweepPosition> next;
    connection.transact([&] {
        next.reset();
        for (db::Row row : connection.run(sql::measure_sweep, job, from.task, from.event, rows_per_sweep)) {
            const SweepPosition last{row.next<std::optional<std::int64_t>>().value_or(sweep_end.task),
                                     row.next<std::optional<std::int64_t>>().value_or(sweep_end.event)};
            connection.send(sql::purge_tasks, db::column(std::array{job}), from.task, last.task, from.event,
                            last.event);
            if (last.task < sweep_end.task || last.event < sweep_end.event) {
                next = {last.task + 1, last.event + 1};
            } else {
                connection.send(sql::end_sweep, job);
            }
        }
    });
    return next;
}

void sweep(db::Connection& connection, JobId job, const std::stop_token& stop) {
    for (std::optional position = SweepPosition{}; position && !stop.stop_requested();)
        position = sweep_some(connection, job, *position);
}

/// Deletes the tasks' output, and returns the files of long output that they had on nodes.
std::vector<Overflow> remove_output(Ledger& ledger, JobId job, const IndexRange& tasks) {
    db::Connection& connection = ledger.connection();
    std::vector<Overflow> overflows;
    for (db::Row row : connection.run(sql::list_task_overflows, job, tasks.first, tasks.last))
        overflows.push_back(read_overflow(row));
    connection.send(sql::note_purged_output, job, tasks.first, tasks.last);
    connection.send(sql::purge_output, job, tasks.first, tasks.last);
    ledger.hint().jobs.insert(job);
    return overflows;
}

/// Maps each job to the one that it expires with: itself or, for a child job, its outermost workflow.
using Families = std::map<JobId, JobId>;

/// Puts off the expiry of the families that are to be spared, and returns the members of the others.
std::vector<JobId> leave_out_spared(db::Connection& connection, const Families& families) {
    const auto families_found_by = [&](const sql::Query& query) {
        std::set<JobId> found;
        for (const JobId job :
             connection.run(query, db::column(families, &Families::value_type::first)).first_column<JobId>())
            found.insert(families.at(job));
        return found;
    };
    const std::set<JobId> unfetched = families_found_by(sql::find_jobs_with_unfetched_output);
    std::set<JobId> spared = families_found_by(sql::find_jobs_with_lifetime_left);
    spared.insert(unfetched.begin(), unfetched.end());
    if (!spared.empty()) connection.send(sql::postpone_expiry, db::column(spared), db::column(unfetched));
    std::vector<JobId> others;
    for (const auto& [job, outermost] : families) {
        if (!spared.contains(outermost)) others.push_back(job);
    }
    return others;
}

/// Returns whether it has removed or spared any job.
bool remove_expired(Database& database, Duration keep, const Expiry& expiry) {
    db::Connection& connection = database.connection();
    const auto found = connection.run(sql::find_expired_jobs, keep, jobs_per_sweep).first_column<JobId>();
    if (found.empty()) return false;
    Families families;
    Leftovers leftovers;
    database.change([&](Ledger& ledger) {
        families.clear();
        ledger.lock_if_free(found);
        for (const JobId job :
             connection.run(sql::recheck_expired_jobs, db::column(found), keep).first_column<JobId>()) {
            std::vector<JobId> members;
            if (ledger.find(job) != nullptr) add_family(ledger, job, members);
            for (const JobId member : members) families[member] = job;
        }
        const std::vector<JobId> jobs = leave_out_spared(connection, families);
        leftovers = jobs.empty() ? Leftovers{} : remove_jobs(ledger, jobs, expiry.before_removal);
    });
    if (expiry.on_overflow) std::ranges::for_each(leftovers.overflow, expiry.on_overflow);
    return !families.empty();
}

}  // namespace

api::Affected purge(Database& database, const std::string& owner, const Target& target,
                    const BeforeRemoval& before_removal) {
    std::int64_t tasks = 1;
    Leftovers leftovers;
    database.change([&](Ledger& ledger) {
        leftovers = {};
        if (const TaskState state = lock_target(ledger, owner, target); !has_ended(state)) {
            fail(ErrorKind::conflict, "{} is still {}", describe(target), name_of(state),
                 Remedy{"wait for it or cancel it before you purge it"});
        }
        ledger.audit(
            {AuditAction::purge, target.job, owner, target.index ? "the output of " + describe(target) : ""});
        // What is purged may be the last output for which expiry has spared this job, or its workflow.
        if (target.index || ledger.find(target.job)->parent_job)
            restart_expiry(ledger.connection(), target.job);
        if (target.index) {
            leftovers.overflow = remove_output(ledger, target.job, only(*target.index));
            return;
        }
        std::vector<JobId> jobs;
        if (const auto child = add_family(ledger, target.job, jobs)) {
            fail(ErrorKind::conflict, "job {}, which is a child job of job {}, has not ended", number(*child),
                 number(target.job), Remedy{"wait for it"});
        }
        tasks = ledger.find(target.job)->counts.total();
        leftovers = remove_jobs(ledger, jobs, before_removal);
    });
    try {
        remove_discarded_files(database.connection());
        for (const JobId job : leftovers.to_sweep) sweep(database.connection(), job, {});
    } catch (const Error&) {  // NOLINT(*-empty-catch): the job is gone, and expiry sweeps up the rest
    }
    return {tasks, std::move(leftovers.overflow)};
}

api::Affected purge_done_tasks(Database& database, const std::string& owner, JobId job,
                               const IndexRange& tasks) {
    if (tasks.first < 0 || tasks.last < tasks.first || size_of(tasks) > limits::page_rows)
        refuse("from and to must give between 1 and {} indices", with_commas(limits::page_rows));
    api::Affected purged{.tasks = size_of(tasks)};
    db::Connection& connection = database.connection();
    database.change([&](Ledger& ledger) {
        using enum TaskState;
        lock_target(ledger, owner, {job});
        const auto others = read_spans(connection, job, tasks.first,
                                       std::array{held, waiting, ready, running, failed, cancelled}, 1);
        if (!others.empty() && others.front().indices.first <= tasks.last)
            fail(ErrorKind::conflict, "{} is not done", describe({job, others.front().indices.first}));
        restart_expiry(connection, job);
        purged.overflow = remove_output(ledger, job, tasks);
        ledger.audit({AuditAction::purge, job, owner,
                      fmt::format("the output of tasks {}-{}", tasks.first, tasks.last)});
        std::vector<std::int64_t> files;
        Timestamp attached;
        for (db::Row row : connection.run(sql::purge_own_descriptions, job, tasks.first, tasks.last))
            row.read(files.emplace_back(), attached);
        if (!files.empty()) connection.send(sql::purge_files, owner, db::column(files), attached);
    });
    remove_discarded_files(connection);
    return purged;
}

void purge_files_of(Ledger& ledger, JobId job) {
    db::Connection& connection = ledger.connection();
    const std::string owner = ledger.find(job)->owner;
    restart_expiry(connection, job);
    remove_output(ledger, job, every_index);
    std::vector<std::int64_t> files;
    Timestamp attached;
    for (db::Row row : connection.run(sql::detach_files, job)) row.read(files.emplace_back(), attached);
    connection.send(sql::purge_files, owner, db::column(files), attached);
    ledger.audit({AuditAction::purge, job, owner, "its files and output"});
}

Duration expire_jobs(Database& database, const Expiry& expiry, const std::stop_token& stop) {
    db::Connection& connection = database.connection();
    remove_discarded_files(connection);
    for (const JobId job : connection.run(sql::find_purged_job).first_column<JobId>()) {
        sweep(connection, job, stop);
        return {};
    }
    if (!expiry.keep) return Duration::max();
    if (remove_expired(database, *expiry.keep, expiry)) return {};
    // A job that is overdue and still here is locked, or has a child job that is stopping.
    return std::max<Duration>(connection.run(sql::time_to_next_expiry, *expiry.keep).front().next<Duration>(),
                              std::chrono::seconds{1});
}

}  // namespace htcgrid::store
