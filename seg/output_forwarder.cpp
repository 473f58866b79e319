#include "seg/output_forwarder.hpp"

#include <algorithm>
#include <atomic>
#include <map>
#include <ranges>
#include <thread>

#include "gram_adapter/store/forwarded_streams.hpp"
#include "libhtcgrid/base/process.hpp"
#include "libhtcgrid/base/text.hpp"
#include "libhtcgrid/config/log.hpp"

namespace htcgrid::seg {
namespace {

using namespace std::chrono_literals;

constexpr auto batch_window = 10ms;
/// The database is polled at least this often, because a hint from another process can be lost.
constexpr auto max_poll_interval = 5s;
/// Retries are few, because they delay the callback of the job's end, and the output stays in the store
/// anyway.
constexpr int max_attempts = 8;
/// The timeout is long, because a client takes a piece no faster than its user's pager does.
constexpr auto piece_timeout = 1h;
/// A failed try that took this long is not repeated: a client that hangs holds a place that others wait for.
constexpr auto max_retried_duration = 20s;
constexpr std::size_t max_pieces_in_flight = 128;
constexpr int max_pieces_per_owner = 16;

bool is_last(const store::ForwardedStream& forwarded, const store::StreamPiece& piece) {
    return piece.has_caught_up && (piece.is_over || !forwarded.follows);
}

class OutputForwarder {
public:
    OutputForwarder(const std::string& conninfo, const HttpSender::Options& sender_options, int attempts,
                    db::HintBus& hints)
        : connection_{conninfo},
          sender_{sender_options},
          attempts_{std::min(attempts, max_attempts)},
          hints_{hints},
          subscription_{hints.subscribe([this](const db::Hint& hint) { on_hint(hint); })},
          thread_{[this](const std::stop_token& stop) { run(stop); }} {}

private:
    struct PieceInFlight {
        store::StoredForwardedStream stored;
        store::StreamPiece piece;
        Clock::time_point sent = Clock::now();
    };

    void on_hint(const db::Hint& hint) {
        const bool is_relevant = hint.callbacks || (is_watching_ && (hint.all_jobs || !hint.jobs.empty()));
        if (is_relevant && !has_updates_.exchange(true)) sender_.wake();
    }

    void run(const std::stop_token& stop) {
        const auto recover = [this](const Error& error) {
            log_problem_(fmt::format("output for clients is held up: {}", error.what()));
            has_updates_ = true;
        };
        sender_.run_loop(stop, [this] { step(); }, recover);
    }

    [[nodiscard]] Clock::time_point next_poll() const {
        return has_updates_ ? last_poll_ + batch_window : next_due_;
    }

    void step() {
        // A result stays in the list until the database has recorded it, so that its piece is not sent again.
        for (; !results_.empty(); results_.pop_back()) record_result(results_.back());
        if (Clock::now() >= next_poll()) poll_forwarded_streams();
        results_ = sender_.poll(std::chrono::ceil<Duration>(next_poll() - Clock::now()));
    }

    void poll_forwarded_streams() {
        has_updates_ = false;
        last_poll_ = Clock::now();
        next_due_ = last_poll_ + max_poll_interval;
        is_watching_ = true;  // Set it before the query, or a hint that arrives meanwhile would be missed.
        is_watching_ = store::has_forwarded_streams(connection_);
        if (!is_watching_) return;
        for (store::StoredForwardedStream& stored : store::forwarded_streams_with_new_output(connection_)) {
            if (stored.due_in > Duration{}) {
                next_due_ = std::min(next_due_, Clock::now() + stored.due_in);
            } else if (has_room_for(stored)) {
                send_next_piece(std::move(stored));
            }
        }
    }

    [[nodiscard]] bool has_room_for(const store::StoredForwardedStream& stored) const {
        const auto has_same_owner = [&](const PieceInFlight& sending) {
            return sending.stored.owner == stored.owner;
        };
        return !in_flight_.contains(stored.id) && in_flight_.size() < max_pieces_in_flight &&
               std::ranges::count_if(in_flight_ | std::views::values, has_same_owner) < max_pieces_per_owner;
    }

    void send_next_piece(store::StoredForwardedStream stored) {
        const store::ForwardedStream& forwarded = stored.forwarded;
        store::StreamPiece piece =
            store::read_stream(connection_, forwarded.source, forwarded.stream, forwarded.position);
        // Standard error is only a log, in which an earlier attempt's lines do no harm.
        if (piece.starts_over && forwarded.stream == Stream::out) {
            store::note_forwarding_failure(
                connection_, stored.id,
                "the job ran again and printed something else, so two attempts are "
                "mixed; 'htcgrid cat' prints only the last");
        }
        if (piece.bytes.empty()) return record_delivery({std::move(stored), std::move(piece)});
        const std::vector<store::GridJob> jobs = store::read_grid_jobs(connection_, {&stored.job, 1});
        if (jobs.empty()) return;
        store::begin_sending_piece(connection_, stored.id);
        sender_.send(
            {.id = static_cast<std::int64_t>(stored.id),
             .url = forwarded.url,
             .peer = forwarded.peer,
             .message =
                 Message{{"Content-Type: application/octet-stream"}, std::exchange(piece.bytes, {}), true},
             .user_proxy = HttpSender::UserProxy::of(jobs.front()),
             .timeout = piece_timeout});
        const store::ForwardedStreamId id = stored.id;
        in_flight_[id] = {std::move(stored), std::move(piece)};
    }

    void record_delivery(const PieceInFlight& sending) {
        const store::ForwardedStream& forwarded = sending.stored.forwarded;
        if (!is_last(forwarded, sending.piece))
            return store::advance_forwarded_stream(connection_, sending.stored.id, sending.piece);
        // A stream that does not follow may have been asked for only the last lines.
        if (forwarded.follows) store::mark_stream_delivered(connection_, forwarded.source, sending.piece);
        finish_forwarded_stream(sending.stored, sending.piece.loss);
    }

    void finish_forwarded_stream(const store::StoredForwardedStream& stored,
                                 const std::optional<std::string>& failure) {
        store::end_forwarded_stream(connection_, stored.id, failure);
        hints_.publish({.callbacks = true});
    }

    void record_result(const HttpSender::Result& ended) {
        const PieceInFlight& sending = in_flight_.at(store::ForwardedStreamId{ended.id});
        const store::StoredForwardedStream& stored = sending.stored;
        if (!ended.failure) {
            record_delivery(sending);
        } else if (stored.failures + 1 < attempts_ && Clock::now() - sending.sent < max_retried_duration) {
            store::postpone_forwarded_stream(connection_, stored.id, backoff_after(stored.failures + 1));
        } else {
            log::warn("gave up sending output to {}: {}", quote(stored.forwarded.url), *ended.failure);
            finish_forwarded_stream(stored, ended.failure);
        }
        in_flight_.erase(store::ForwardedStreamId{ended.id});
        has_updates_ = true;
    }

    db::Connection connection_;
    HttpSender sender_;
    int attempts_;
    db::HintBus& hints_;
    std::map<store::ForwardedStreamId, PieceInFlight> in_flight_;
    std::vector<HttpSender::Result> results_;
    Clock::time_point last_poll_;
    Clock::time_point next_due_;
    std::atomic<bool> is_watching_ = true;  ///< Whether any stream is being forwarded.
    std::atomic<bool> has_updates_ = true;
    log::RateLimitedWarning log_problem_;
    db::HintBus::Subscription subscription_;
    std::jthread thread_;
};

}  // namespace

std::shared_ptr<void> start_output_forwarder(const std::string& conninfo,
                                             const HttpSender::Options& sender_options, int attempts,
                                             db::HintBus& hints) {
    return std::make_shared<OutputForwarder>(conninfo, sender_options, attempts, hints);
}

}  // namespace htcgrid::seg
