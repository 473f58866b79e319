#include "libhtcgrid/store/gangs.hpp"

#include <algorithm>

#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/store/actions.hpp"
#include "libhtcgrid/store/claim.hpp"
#include "libhtcgrid/store/sealing.hpp"
#include "libhtcgrid/store/specs.hpp"
#include "libhtcgrid/store/status.hpp"
#include "schemas/gangs.sql.hpp"

namespace htcgrid::store {
namespace {

Gang read_gang(db::Connection& connection, GangId id) {
    Gang gang{.id = id};
    connection.run(sql::read_gang, id)
        .front()
        .read(gang.state, gang.coupling.timeout, gang.coupling.tries, gang.begins_in, gang.gathering_for,
              gang.note);
    for (db::Row row : connection.run(sql::read_gang_members, id)) {
        GangMember& member = gang.members.emplace_back(GangMember{.demand = read_queue(row).demand});
        row.read(member.job, member.task, member.name, member.processes, member.is_active);
        if (const auto site = row.next<std::optional<std::string>>())
            member.allocation = MemberAllocation{*site, row.next<std::string>()};
        member.state = task_state(connection, member.job, member.task);
    }
    return gang;
}

/// A member may have been held, cancelled or purged since the gang was read.
bool is_still_to_start(Ledger& ledger, const Gang& gang, const SiteSnapshot& snapshot) {
    const auto is_there = [&](const GangMember& member) { return ledger.find(member.job) != nullptr; };
    return std::ranges::all_of(gang.members, is_there) &&
           decide(read_gang(ledger.connection(), gang.id), snapshot).step == GangStep::start;
}

void add_peer_variables(Ledger& ledger, const Gang& gang) {
    for (const GangMember& member : gang.members) {
        std::optional<TaskSpec> spec = read_own_spec(ledger.connection(), member.job, member.task);
        if (!spec) continue;  // It was sealed with another secret, and will fail to start.
        for (const auto& variable : peer_variables(gang, member)) spec->environment.insert(variable);
        ledger.connection().run(sql::replace_own_spec, member.job, member.task,
                                db::bytea(seal_bytes(encode(*spec))));
    }
    ledger.hint().work = true;
}

void stop_members(Ledger& ledger, const Gang& gang, bool is_failure) {
    for (const GangMember& member : gang.members) {
        const JobRow* const row = ledger.find(member.job);
        if (row == nullptr || has_ended(row->state())) continue;
        const auto is_its = [&](const GangMember& other) { return other.job == member.job; };
        // A gang is either the tasks of one job, or one task of each of several grid jobs.
        if (is_failure && !row->last_own_index && std::ranges::all_of(gang.members, is_its)) {
            JobRow& job = ledger.edit(member.job);
            job.result = job.result.value_or(1);
            job.is_aborting = true;
        } else if (!has_ended(task_state(ledger.connection(), member.job, member.task))) {
            // A subjob whose program has ended still stages its files out.
            cancel_except_clean_up(ledger, member.job);
        }
    }
}

}  // namespace

void add_gang(db::Connection& connection, const GangOptions& coupling, std::span<const GangMember> members) {
    connection.run(sql::add_gang, coupling.timeout, coupling.tries, coupling.begin,
                   db::column(members, [](const GangMember& member) { return member.demand.queue; }),
                   db::column(members, &GangMember::job), db::column(members, &GangMember::task),
                   db::column(members, &GangMember::name), db::column(members, &GangMember::processes));
}

std::vector<Gang> live_gangs(db::Connection& connection) {
    std::vector<Gang> gangs;
    for (const GangId id : connection.run(sql::list_live_gangs).first_column<GangId>())
        gangs.push_back(read_gang(connection, id));
    return gangs;
}

std::optional<Gang> gang_of(db::Connection& connection, JobId job) {
    const db::Rows found = connection.run(sql::find_gang_of_job, job);
    return found.empty() ? std::nullopt : std::optional{read_gang(connection, found.front().next<GangId>())};
}

bool awaits_gang(db::Connection& connection, std::int64_t queue) {
    const db::Rows found = connection.run(sql::awaits_gang, queue);
    return !found.empty() && found.front().next<bool>();
}

GangStep advance_gang(Database& database, const Gang& gang, const SiteSnapshot& snapshot) {
    const GangDecision decision = decide(gang, snapshot);
    const GangStep step = decision.step;
    if (step == GangStep::start_clock || step == GangStep::stop_clock)
        database.connection().run(sql::note_gathering, gang.id, step == GangStep::start_clock);
    if (step < GangStep::start) return step;
    database.change([&](Ledger& ledger) {
        std::vector<JobId> jobs;
        jobs.reserve(gang.members.size());
        for (const GangMember& member : gang.members) jobs.push_back(member.job);
        ledger.lock(std::move(jobs));
        if (step == GangStep::start && !is_still_to_start(ledger, gang, snapshot)) return;
        const GangState next = step == GangStep::start ? GangState::started : GangState::ended;
        if (ledger.connection().run(sql::move_gang, gang.id, next, printable(decision.note)).empty()) return;
        if (step == GangStep::start) add_peer_variables(ledger, gang);
        if (step > GangStep::finish) stop_members(ledger, gang, step == GangStep::fail);
    });
    return step;
}

}  // namespace htcgrid::store
