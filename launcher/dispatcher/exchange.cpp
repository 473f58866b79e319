// This is the dispatcher's hot path: one transaction that records reports and assigns tasks.
#include <algorithm>
#include <functional>
#include <utility>

#include "launcher/dispatcher/dispatcher.hpp"
#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/framing.hpp"
#include "libhtcgrid/store/claim_details.hpp"
#include "libhtcgrid/store/pools.hpp"
#include "libhtcgrid/store/reports.hpp"

namespace htcgrid::dispatcher {
namespace {

bool has_updates(const wire::Report& report) {
    return report.starts_size() + report.chunks_size() + report.results_size() + report.returned_size() > 0 ||
           report.goodbye();
}

/// This rolls back a round with a report from a session that has ended, or that another has replaced.
struct StaleSession : std::exception {
    explicit StaleSession(ConnectionId its_connection) : connection{its_connection} {}
    ConnectionId connection;
};

}  // namespace

/// The decisions of one transaction. The peers are updated only once it is committed.
struct Dispatcher::Round {
    store::LockedSessions locked;
    std::map<store::TaskGroupId, Demand> demands;
    std::map<JobId, wire::SharedSpec> job_specs;
    store::Claims claims;
    std::size_t results = 0;
    bool is_full = false;  ///< Whether the round stopped at its size limit, with tasks and room left.
};

void Dispatcher::exchange(const Reports& reports, Clock::time_point now) {
    Round round;
    const auto changes_something = [&](const auto& entry) { return has_updates(*entry.second); };
    const auto has_room = [](const auto& entry) { return entry.second.has_room(); };
    const bool has_news = std::ranges::any_of(reports, changes_something);
    if ((std::exchange(wants_round_, false) && std::ranges::any_of(peers_, has_room)) || has_news) {
        const auto began = Clock::now();
        round = commit_round(reports, now);
        if (has_news) {
            ++rounds_;
            round_time_ += Clock::now() - began;
        }
        contended_ = round.claims.contended;
        wants_round_ = round.claims.has_unmet_grants || round.is_full;
    }

    std::map<ConnectionId, wire::FromDispatcher> replies;
    for (const auto& [connection, report] : reports) {
        if (peers_.contains(connection))
            replies[connection].mutable_orders()->set_acknowledged(report->sequence());
    }
    send_assignments(round, replies);
    for (auto& [connection, reply] : replies) {
        peers_.at(connection).prune_jobs(*reply.mutable_orders());
        sender_.send(connection, reply);
    }
}

Dispatcher::Round Dispatcher::commit_round(const Reports& reports, Clock::time_point now) {
    for (;;) {
        try {
            Round round;
            database_.change([&](store::Ledger& ledger) {
                round = {};
                record(ledger, reports, round);
                if (!is_paused_) claim(ledger, round, now);
                store::forget_outdated_queues(ledger, known_queues_);
            });
            return round;
        } catch (const StaleSession& stale) {
            drop(stale.connection);
        }
    }
}

void Dispatcher::record(store::Ledger& ledger, const Reports& reports, Round& round) {
    std::vector<store::LauncherSession> sessions;
    std::vector<store::LauncherReport> accepted;
    for (const auto& [connection, report] : reports) {
        const auto peer = peers_.find(connection);
        if (peer == peers_.end() || !has_updates(*report)) continue;
        sessions.push_back(peer->second.session());
        accepted.push_back({sessions.back().launcher, report});
    }
    policy_.request(ledger.connection());
    store::lock_sessions(ledger.connection(), sessions, round.locked);
    // Jobs that another transaction had locked in the last round are waited for now, in lock order.
    std::vector<JobId> jobs = store::jobs_in(accepted);
    jobs.insert(jobs.end(), contended_.begin(), contended_.end());
    ledger.request_lock(std::move(jobs));
    // A stale session is rare, so the reports go out with the locks, and the sessions are checked afterwards.
    store::record_reports(ledger, accepted);
    ledger.connection().wait();
    for (const auto& [launcher, report] : accepted) {
        if (!round.locked.contains(launcher)) throw StaleSession{connections_.at(launcher)};
        round.results += report->results_size();
        if (report->goodbye()) store::retire_launcher(ledger, launcher);
    }
}

void Dispatcher::claim(store::Ledger& ledger, Round& round, Clock::time_point now) {
    policy_.update(ledger.connection());
    std::vector<AvailableLauncher> launchers;
    std::vector<store::LauncherSession> sessions;
    for (const auto& [connection, peer] : peers_) {
        if (!peer.takes_tasks(now) || peer.drain_in(policy_.drains()) != nullptr) continue;
        launchers.push_back(peer.availability(now));
        sessions.push_back(peer.session());
    }
    if (launchers.empty()) return;
    const auto fits_some = [&](const Demand& demand) {
        // Whether a job's own allocation has enough time left depends on how much of the job remains.
        return std::ranges::any_of(launchers, [&](const AvailableLauncher& launcher) {
            const auto found = obstacle(demand, launcher.offer);
            return !found || (found == Obstacle::time && demand.placement == Placement::own);
        });
    };
    depths_.begin_round(launchers);
    const auto jobs = store::runnable_jobs(ledger, fits_some,
                                           std::bind_front(&QueueDepths::depth_of, &depths_), known_queues_);

    const auto uses_pools = [](const store::RunnableJob& job) { return !job.demand.pools.empty(); };
    PoolState pools;
    if (std::ranges::any_of(jobs, uses_pools)) pools = store::lock_pools(ledger.connection());

    // If a round recorded more results than it may replace, slots would stand idle while others were
    // recorded.
    const std::size_t most = std::max(max_matches, round.results);
    const std::vector<Match> matches =
        match(jobs, launchers, shares_for(ledger.connection(), jobs), std::move(pools), most);
    std::vector<store::Grant> grants;
    for (const auto& [job, launcher, avoids_failed_tasks, is_expedited] : matches) {
        grants.push_back({.session = sessions[launcher],
                          .task_group = jobs[job].task_group(),
                          .queue = jobs[job].queue,
                          .is_expedited = is_expedited,
                          .uses_pools = uses_pools(jobs[job])});
        if (avoids_failed_tasks) grants.back().excluded = launchers[launcher].avoided;
        round.demands.try_emplace(jobs[job].task_group(), jobs[job].demand);
    }
    round.is_full = depths_.end_round(jobs, matches) || grants.size() == most;
    round.claims = store::claim_tasks(ledger, grants, round.locked);

    std::set<JobId> unknown;
    for (const store::ClaimedTask& task : round.claims.tasks) {
        if (!peers_.at(connections_.at(task.launcher)).has_job(task.attempt.job))
            unknown.insert(task.attempt.job);
    }
    store::request_job_specs(ledger.connection(), unknown, round.job_specs);
}

ShareState Dispatcher::shares_for(db::Connection& connection, std::span<const store::RunnableJob> jobs) {
    ShareState shares = policy_.shares_for(connection, jobs, settings_.share_half_life);
    std::set<const ShareBalance*> rivals;
    const Demand* last = nullptr;
    for (const store::RunnableJob& job : jobs) {
        if (last != nullptr && last->owner == job.demand.owner && last->project == job.demand.project)
            continue;
        last = &job.demand;
        const OwnerBalances balances = shares.balances_of(last->owner, last->project);
        rivals.insert({balances.user, balances.competitor});
        if (const auto turn = owner_turns_.find(last->owner); turn != owner_turns_.end())
            balances.user->turn = turn->second;
        balances.competitor->turn = std::max(balances.competitor->turn, balances.user->turn);
    }
    for (const auto& [id, peer] : peers_) {
        if (rivals.size() > 1) peer.add_held_cores_to(shares);
        peer.credit_lent_cores(shares);
    }
    return shares;
}

std::string Dispatcher::open_proxy(std::string_view sealed) {
    const auto proxy = unseal(sealing_secret_, sealed);
    if (!proxy) complain_("a delegated proxy was sealed with another key, so its tasks cannot use it");
    // A task must not fall back on whatever other proxy its account has.
    return proxy.value_or("The delegated proxy could not be opened.\n");
}

void Dispatcher::send_assignments(Round& round, std::map<ConnectionId, wire::FromDispatcher>& replies) {
    for (const LauncherId launcher : round.claims.closed)
        peers_.at(connections_.at(launcher)).stop_assigning();
    std::map<ConnectionId, std::size_t> sizes;
    for (auto& [launcher, attempt, detail, sealed_proxy, task_group, is_expedited, has_retries_left] :
         round.claims.tasks) {
        const ConnectionId connection = connections_.at(launcher);
        Peer& peer = peers_.at(connection);
        wire::FromDispatcher& reply = replies[connection];
        std::size_t& size = sizes[connection];
        if (size > net::full_message) {
            sender_.send(connection, std::exchange(reply, {}));
            size = 0;
        }
        const Demand& demand = round.demands.at(task_group);
        if (!peer.has_job(attempt.job)) {
            peer.note_job_sent(attempt.job);
            wire::Job& job = *reply.mutable_orders()->add_jobs();
            job.set_id(number(attempt.job));
            *job.mutable_shared() = round.job_specs.at(attempt.job);
            job.set_owner(demand.owner);
            size += job.ByteSizeLong();
        }
        wire::Assignment& assignment = *reply.mutable_orders()->add_run();
        set_id(*assignment.mutable_attempt(), attempt);
        assignment.set_is_expedited(is_expedited);
        assignment.set_has_retries_left(has_retries_left);
        if (!sealed_proxy.empty()) detail.set_credential(open_proxy(sealed_proxy));
        if (const std::size_t detail_size = detail.ByteSizeLong(); detail_size > 0) {
            size += detail_size;
            *assignment.mutable_detail() = std::move(detail);
        }
        peer.assign(attempt, task_group.number, demand.owner, demand.project, demand.resources);
        owner_turns_[demand.owner] = ++turn_;
    }
}

}  // namespace htcgrid::dispatcher
