#include "seg/notifier.hpp"

#include <algorithm>
#include <atomic>
#include <map>
#include <set>
#include <thread>

#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/store/events.hpp"
#include "seg/outbox.hpp"

namespace htcgrid::seg {
namespace {

using namespace std::chrono_literals;

constexpr const char* cursor_name = "notifier";

/// Under load, events and outcomes are batched for this long.
constexpr auto shortest_interval = 20ms;
/// The database is polled at least this often, because a hint from another process can be lost.
constexpr auto longest_interval = 5s;

class Notifier {
public:
    Notifier(NotifierOptions options, db::HintBus& hints)
        : options_{std::move(options)},
          output_forwarder_{
              start_output_forwarder(options_.conninfo, options_.sender_options, options_.attempts, hints)},
          subscription_{hints.subscribe([this](const db::Hint& hint) { on_hint(hint); })},
          thread_{[this](const std::stop_token& stop) { run(stop); }} {}

private:
    void on_hint(const db::Hint& hint) {
        if (hint.callbacks) may_have_callbacks_ = true;
        const bool is_relevant = hint.callbacks || (is_watching_ && (hint.all_jobs || !hint.jobs.empty()));
        if (is_relevant && !has_updates_.exchange(true)) sender_.wake();
    }

    void run(const std::stop_token& stop) {
        const auto recover = [this](const Error& error) {
            log_problem_(fmt::format("notifications are held up: {}", error.what()));
            cursor_.reset();
            may_have_callbacks_ = has_updates_ = true;
        };
        sender_.run_loop(stop, [this] { step(); }, recover);
    }

    [[nodiscard]] Clock::time_point next_poll() const {
        return last_poll_ + (has_updates_ ? Clock::duration{shortest_interval} : longest_interval);
    }

    /// However many subscribers there are, the database sees at most one round of statements an interval.
    [[nodiscard]] Clock::time_point next_round() const {
        if (outcomes_.empty() && !may_have_callbacks_) return next_due_;
        return outbox_.empty() ? Clock::time_point{} : last_round_ + shortest_interval;
    }

    void step() {
        if (Clock::now() >= next_poll()) follow_events();
        if (Clock::now() >= next_round()) {
            last_round_ = Clock::now();
            may_have_callbacks_ = false;
            if (!outcomes_.empty()) store::record_callback_outcomes(connection_, outcomes_);
            outcomes_.clear();
            fill_outbox();
        }
        for (auto& [callback, message, user_proxy] : outbox_.take()) {
            const auto id = static_cast<std::int64_t>(callback.subscription.id);
            const store::Consumer& consumer = callback.subscription.consumer;
            sender_.send({id, consumer.url, consumer.peer, std::move(message), std::move(user_proxy)});
            in_flight_[id] = std::move(callback);
        }
        const auto idle = std::chrono::ceil<Duration>(std::min(next_poll(), next_round()) - Clock::now());
        for (const auto& [id, failure] : sender_.poll(idle)) {
            const store::DueCallback callback = std::move(in_flight_.extract(id).mapped());
            outbox_.mark_finished(callback);
            outcomes_.push_back(outcome_of(callback, failure));
        }
    }

    void follow_events() {
        has_updates_ = false;
        last_poll_ = Clock::now();
        // A subscription that is made after this snapshot reads its job's state itself.
        const store::EventCursor present = store::cursor_at(connection_, std::nullopt);
        is_watching_ = true;  // Set it before the query, or a hint that arrives meanwhile would be missed.
        is_watching_ = store::has_open_subscriptions(connection_);
        if (!cursor_) cursor_ = store::load_cursor(connection_, cursor_name);
        if (!is_watching_) {
            is_saved_ = false;
            cursor_ = present;
            return;
        }
        // Without a stored cursor, read from the start: the time of the first subscription is not known.
        store::EventCursor cursor = cursor_ ? *cursor_ : store::cursor_at(connection_, Timestamp{});
        std::set<JobId> changed;
        for (const api::StreamEvent& event : store::next_events(connection_, cursor))
            changed.insert(event.job);
        const std::vector<JobId> jobs{changed.begin(), changed.end()};
        if (!jobs.empty() || !is_saved_) {
            connection_.transact([&] {
                if (store::queue_callbacks(connection_, jobs)) may_have_callbacks_ = true;
                store::save_cursor(connection_, cursor_name, cursor);
            });
            is_saved_ = true;
        }
        cursor_ = cursor;
        if (!jobs.empty()) has_updates_ = true;
        if (cursor.is_within_window()) last_poll_ = {};
    }

    [[nodiscard]] std::vector<store::DueCallback> due_callbacks() {
        std::vector<store::DueCallback> callbacks =
            store::next_callbacks(connection_, outbox_.subscriptions(), Outbox::max_entries_per_peer);
        next_due_ = Clock::now() + 1min;
        std::erase_if(callbacks, [&](const store::DueCallback& callback) {
            if (callback.due_in > Duration{})
                next_due_ = std::min(next_due_,
                                     Clock::now() + std::max<Duration>(callback.due_in, shortest_interval));
            return callback.due_in > Duration{};
        });
        return callbacks;
    }

    void fill_outbox() {
        std::multimap<store::GridJobId, store::DueCallback> callbacks;
        std::vector<store::GridJobId> ids;
        for (store::DueCallback& callback : outbox_.those_that_fit(due_callbacks())) {
            const store::GridJobId job = callback.subscription.job;
            if (!callbacks.contains(job)) ids.push_back(job);
            callbacks.emplace(job, std::move(callback));
        }
        const std::vector<store::GridJob> jobs = store::read_grid_jobs(connection_, ids);
        const std::vector<Progress> progress = store::read_progress(connection_, jobs);
        for (std::size_t i = 0; i < jobs.size(); ++i) {
            for (auto [entry, end] = callbacks.equal_range(jobs[i].id); entry != end; ++entry)
                outbox_.add({entry->second, options_.compose(entry->second, jobs[i], progress[i]),
                             HttpSender::UserProxy::of(jobs[i])});
        }
    }

    [[nodiscard]] store::CallbackOutcome outcome_of(const store::DueCallback& callback,
                                                    const std::optional<std::string>& failure) {
        using enum store::CallbackOutcome::Kind;
        if (!failure) return {callback, delivered};
        const int failures = callback.failures + 1;
        const std::string consumer = quote(callback.subscription.consumer.url);
        if (failures < options_.attempts) {
            if (failures == 1)
                log_problem_(fmt::format("cannot notify {}, and will try again: {}", consumer, *failure));
            return {callback, to_be_repeated, backoff_after(failures)};
        }
        log::warn("gave up notifying {} after {}: {}", consumer, count_of(failures, "attempt"), *failure);
        return {callback, given_up};
    }

    NotifierOptions options_;
    std::shared_ptr<void> output_forwarder_;
    db::Connection connection_{options_.conninfo};
    HttpSender sender_{options_.sender_options};
    Outbox outbox_;
    std::map<std::int64_t, store::DueCallback> in_flight_;
    std::optional<store::EventCursor> cursor_;
    bool is_saved_ = false;
    std::vector<store::CallbackOutcome> outcomes_;
    Clock::time_point last_poll_;
    Clock::time_point last_round_;
    Clock::time_point next_due_;
    std::atomic<bool> is_watching_ = true;  ///< Whether any subscription is open.
    std::atomic<bool> has_updates_ = true;
    std::atomic<bool> may_have_callbacks_ = true;
    log::RateLimitedWarning log_problem_;
    db::HintBus::Subscription subscription_;
    std::jthread thread_;
};

}  // namespace

std::shared_ptr<void> start_notifier(NotifierOptions options, db::HintBus& hints) {
    return std::make_shared<Notifier>(std::move(options), hints);
}

}  // namespace htcgrid::seg
