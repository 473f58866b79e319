#include "gram_adapter/store/subscriptions.hpp"

#include <bit>

#include "libhtcgrid/base/crypto.hpp"
#include "libhtcgrid/base/fail.hpp"
#include "libhtcgrid/base/limits.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/store/ledger.hpp"
#include "schemas/subscriptions.sql.hpp"

namespace htcgrid::store {
namespace {

constexpr unsigned before_the_end = bit_of({Phase::done, true}) - 1;

unsigned bits_of(const Progress& progress) {
    unsigned bits = 0;
    for (const Milestone& milestone : progress.milestones) bits |= bit_of(milestone);
    return bits;
}

void queue_milestones(db::Connection& connection, std::span<const GridJob> jobs,
                      const std::vector<Progress>& progress) {
    connection.run(
        sql::queue_milestones, db::column(jobs, &GridJob::id), db::column(progress, bits_of),
        db::column(progress, [](const Progress& one) { return one.milestones.back().rank(); }),
        db::column(progress, [](const Progress& one) { return one.milestones.back().is_final(); }));
}

}  // namespace

std::string subscribe(Ledger& ledger, const GridJob& job, const Consumer& consumer,
                      std::optional<Timestamp> ends_at) {
    // With the lock, no event can commit between our read of the job and the event service's first sight of
    // the subscription.
    ledger.lock(job.jobs());
    ledger.flush();
    db::Connection& connection = ledger.connection();
    const std::vector<Progress> progress = read_progress(connection, {&job, 1});
    std::string key = random_uuid();
    const db::Rows added = connection.run(sql::add_subscription, key, job.id, consumer.url, consumer.peer,
                                          consumer.context, progress.front().milestones.back().rank() - 1,
                                          ends_at, limits::subscriptions_per_job, consumer.wanted);
    if (added.empty())
        fail(ErrorKind::too_large, "the limit is {} subscriptions a job", limits::subscriptions_per_job,
             Remedy{"destroy some"});
    queue_milestones(connection, {&job, 1}, progress);
    ledger.hint().callbacks = true;
    return key;
}

std::optional<std::string> find_same_subscription(db::Connection& connection, GridJobId job,
                                                  const Consumer& consumer) {
    const db::Rows rows = connection.run(sql::find_same_subscription, job, consumer.url, consumer.context);
    return rows.empty() ? std::nullopt : std::optional{rows.front().next<std::string>()};
}

Subscription find_subscription(db::Connection& connection, const auth::Caller& caller,
                               const std::string& key) {
    for (db::Row row : connection.run(sql::find_subscription, printable(key))) {
        Subscription found;
        row.read(found.id, found.job, found.consumer.url, found.consumer.context, found.ends_at);
        for (const GridJob& job : read_grid_jobs(connection, {&found.job, 1})) {
            if (caller.owns(job.owner, job.subject)) return found;
        }
    }
    fail(ErrorKind::not_found, "there is no subscription {}", quote(key));
}

void end_subscription_at(Database& database, SubscriptionId id, std::optional<Timestamp> time) {
    database.connection().run(sql::end_subscription_at, id, time);
    announce_termination(database, time);
}

void remove_subscription(db::Connection& connection, SubscriptionId id) {
    connection.run(sql::remove_subscription, id);
}

bool unsubscribe(db::Connection& connection, GridJobId job, const std::string& url) {
    return !connection.run(sql::unsubscribe, job, url).empty();
}

void pause_subscription(Database& database, SubscriptionId id, bool is_paused) {
    database.connection().run(sql::pause_subscription, id, is_paused);
    database.announce({.callbacks = true});
}

bool has_open_subscriptions(db::Connection& connection) {
    return connection.run(sql::has_open_subscriptions).front().next<bool>();
}

bool queue_callbacks(db::Connection& connection, std::span<const JobId> jobs) {
    const auto ids = connection.run(sql::find_watched_grid_jobs, db::column(jobs)).first_column<GridJobId>();
    const std::vector<GridJob> watched = read_grid_jobs(connection, ids);
    if (watched.empty()) return false;
    queue_milestones(connection, watched, read_progress(connection, watched));
    return true;
}

std::vector<DueCallback> next_callbacks(db::Connection& connection, std::span<const SubscriptionId> except,
                                        int per_peer) {
    std::vector<DueCallback> callbacks;
    for (db::Row row :
         connection.run(sql::read_due_callbacks, db::column(except), per_peer, before_the_end)) {
        DueCallback& callback = callbacks.emplace_back();
        Subscription& to = callback.subscription;
        unsigned unsent = 0;
        row.read(to.id, to.job, to.consumer.url, to.consumer.peer, to.consumer.context, unsent,
                 callback.failures, callback.due_in);
        callback.milestone = Milestone::of_rank(std::countr_zero(unsent));
    }
    return callbacks;
}

void record_callback_outcomes(db::Connection& connection, std::span<const CallbackOutcome> outcomes) {
    using enum CallbackOutcome::Kind;
    const auto settled = [](const CallbackOutcome& outcome) {
        if (outcome.kind == given_up) return every_milestone;
        return outcome.kind == delivered ? bit_of(outcome.callback.milestone) : 0;
    };
    connection.run(
        sql::record_callback_outcomes,
        db::column(outcomes, [](const CallbackOutcome& outcome) { return outcome.callback.subscription.id; }),
        db::column(outcomes, settled),
        db::column(outcomes,
                   [](const CallbackOutcome& outcome) {
                       return outcome.kind == delivered ? 0 : outcome.callback.failures + 1;
                   }),
        db::column(outcomes, &CallbackOutcome::pause),
        db::column(outcomes, [](const CallbackOutcome& outcome) { return outcome.kind == given_up; }));
}

}  // namespace htcgrid::store
