// Subscriptions to a grid job's milestones, and the callbacks that are still to be sent for them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gram_adapter/store/grid_jobs.hpp"

namespace htcgrid::store {

enum class SubscriptionId : std::int64_t {};

inline constexpr unsigned every_milestone = 0xffff;

[[nodiscard]] constexpr unsigned bit_of(const Milestone& milestone) {
    return 1U << static_cast<unsigned>(milestone.rank());
}

struct Consumer {
    std::string url;
    std::string peer;     ///< The ADDRESS:PORT to connect to.
    std::string context;  ///< What the protocol needs to compose a message.
    unsigned wanted = every_milestone;
};

struct Subscription {
    SubscriptionId id{};
    GridJobId job{};
    Consumer consumer;
    std::optional<Timestamp> ends_at;
};

/// Returns the new subscription's key. Its first callback is of the milestone that the job is at.
[[nodiscard]] std::string subscribe(Ledger& ledger, const GridJob& job, const Consumer& consumer,
                                    std::optional<Timestamp> ends_at);

/// Returns the key of this consumer's subscription to the job, if it already has one.
[[nodiscard]] std::optional<std::string> find_same_subscription(db::Connection& connection, GridJobId job,
                                                                const Consumer& consumer);

/// Throws an Error of kind `not_found` unless the subscription's job is the caller's.
[[nodiscard]] Subscription find_subscription(db::Connection& connection, const auth::Caller& caller,
                                             const std::string& key);

void end_subscription_at(Database& database, SubscriptionId id, std::optional<Timestamp> time);
void remove_subscription(db::Connection& connection, SubscriptionId id);
/// Returns false if that URL was not subscribed.
bool unsubscribe(db::Connection& connection, GridJobId job, const std::string& url);
/// The callbacks of a paused subscription are kept.
void pause_subscription(Database& database, SubscriptionId id, bool is_paused);

// The rest is for the event service (seg/). Its number of statements does not depend on the number of
// subscriptions.

[[nodiscard]] bool has_open_subscriptions(db::Connection& connection);

/// Queues the milestones that these jobs have reached, and says whether anybody is waiting for them.
bool queue_callbacks(db::Connection& connection, std::span<const JobId> jobs);

/// The oldest milestone that has not yet been sent to a subscriber.
struct DueCallback {
    Subscription subscription;
    Milestone milestone;
    int failures = 0;
    Duration due_in{};
};

/// Returns the `per_peer` callbacks of each peer that are due first.
[[nodiscard]] std::vector<DueCallback> next_callbacks(db::Connection& connection,
                                                      std::span<const SubscriptionId> except, int per_peer);

struct CallbackOutcome {
    enum class Kind { delivered, to_be_repeated, given_up };
    DueCallback callback;
    Kind kind = Kind::delivered;
    Duration pause{};
};

void record_callback_outcomes(db::Connection& connection, std::span<const CallbackOutcome> outcomes);

}  // namespace htcgrid::store
