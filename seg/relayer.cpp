#include "seg/relayer.hpp"

#include <algorithm>
#include <atomic>
#include <map>
#include <ranges>
#include <thread>

#include "libhtcgrid/config/log.hpp"
#include "libhtcgrid/model/text.hpp"
#include "libhtcgrid/store/relays.hpp"
#include "libhtcgrid/system/process.hpp"

namespace htcgrid::seg {
namespace {

using namespace std::chrono_literals;

constexpr auto gathering_time = 10ms;
/// A hint from another process can be lost.
constexpr auto longest_rest = 5s;
/// The job's end is not told meanwhile, and the output is still in the store.
constexpr int most_attempts = 8;
/// A client takes a piece no faster than its user's pager does.
constexpr auto patience = 1h;
/// A client that hangs holds a place that others wait for.
constexpr auto longest_repeated_try = 20s;
constexpr std::size_t most_pieces = 128;
constexpr int most_per_owner = 16;

bool is_last(const store::Relay& relay, const store::StreamPiece& piece) {
    return piece.has_caught_up && (piece.is_over || !relay.follows);
}

}  // namespace

class Relayer::Worker {
public:
    Worker(const std::string& conninfo, const Courier::Options& courier, int attempts, db::HintBus& hints)
        : connection_{conninfo},
          courier_{courier},
          attempts_{std::min(attempts, most_attempts)},
          hints_{hints},
          subscription_{hints.subscribe([this](const db::Hint& hint) { hear(hint); })},
          thread_{[this](const std::stop_token& stop) { run(stop); }} {}

private:
    struct Parcel {
        store::StoredRelay stored;
        store::StreamPiece piece;
        Clock::time_point sent = Clock::now();
    };

    void hear(const db::Hint& hint) {
        const bool is_news = hint.notices || (is_watching_ && (hint.all_jobs || !hint.jobs.empty()));
        if (is_news && !has_news_.exchange(true)) courier_.wake();
    }

    void run(const std::stop_token& stop) {
        const auto recover = [this](const Error& error) {
            complain_(fmt::format("output for clients is held up: {}", error.what()));
            has_news_ = true;
        };
        courier_.repeat(stop, [this] { step(); }, recover);
    }

    [[nodiscard]] Clock::time_point next_look() const {
        return has_news_ ? last_look_ + gathering_time : next_due_;
    }

    void step() {
        // What the database was not there to be told of stays, so that its piece is not sent again.
        for (; !returns_.empty(); returns_.pop_back()) settle(returns_.back());
        if (Clock::now() >= next_look()) look();
        returns_ = courier_.work(std::chrono::ceil<Duration>(next_look() - Clock::now()));
    }

    void look() {
        has_news_ = false;
        last_look_ = Clock::now();
        next_due_ = last_look_ + longest_rest;
        is_watching_ = true;  // Before the question, or a hint could fall between.
        is_watching_ = store::has_relays(connection_);
        if (!is_watching_) return;
        for (store::StoredRelay& stored : store::relays_with_news(connection_)) {
            if (stored.due_in > Duration{}) {
                next_due_ = std::min(next_due_, Clock::now() + stored.due_in);
            } else if (has_room_for(stored)) {
                advance(std::move(stored));
            }
        }
    }

    [[nodiscard]] bool has_room_for(const store::StoredRelay& stored) const {
        const auto is_its_owners = [&](const Parcel& parcel) { return parcel.stored.owner == stored.owner; };
        return !under_way_.contains(stored.id) && under_way_.size() < most_pieces &&
               std::ranges::count_if(under_way_ | std::views::values, is_its_owners) < most_per_owner;
    }

    void advance(store::StoredRelay stored) {
        const store::Relay& relay = stored.relay;
        store::StreamPiece piece =
            store::read_stream(connection_, relay.source, relay.stream, relay.position);
        // Standard error is only a log, in which an earlier attempt's lines do no harm.
        if (piece.starts_over && relay.stream == Stream::out) {
            store::note_relay_failure(connection_, stored.id,
                                      "the job ran again and printed something else, so two attempts are "
                                      "mixed; 'htcgrid cat' prints only the last");
        }
        if (piece.bytes.empty()) return record_delivery({std::move(stored), std::move(piece)});
        const std::vector<store::GridJob> jobs = store::read_grid_jobs(connection_, {&stored.job, 1});
        if (jobs.empty()) return;
        store::begin_relay_piece(connection_, stored.id);
        courier_.send(
            {.id = static_cast<std::int64_t>(stored.id),
             .url = relay.url,
             .peer = relay.peer,
             .message = {{"Content-Type: application/octet-stream"}, std::exchange(piece.bytes, {}), true},
             .as = Courier::Impersonation::of(jobs.front()),
             .patience = patience});
        const store::RelayId id = stored.id;
        under_way_[id] = {std::move(stored), std::move(piece)};
    }

    void record_delivery(const Parcel& parcel) {
        const store::Relay& relay = parcel.stored.relay;
        if (!is_last(relay, parcel.piece))
            return store::advance_relay(connection_, parcel.stored.id, parcel.piece);
        // A relay that does not follow may have been asked for only the last lines.
        if (relay.follows) store::mark_stream_delivered(connection_, relay.source, parcel.piece);
        end(parcel.stored, parcel.piece.loss);
    }

    void end(const store::StoredRelay& stored, const std::optional<std::string>& failure) {
        store::end_relay(connection_, stored.id, failure);
        hints_.publish({.notices = true});
    }

    void settle(const Courier::Return& ended) {
        const Parcel& parcel = under_way_.at(store::RelayId{ended.id});
        const store::StoredRelay& stored = parcel.stored;
        if (!ended.failure) {
            record_delivery(parcel);
        } else if (stored.failures + 1 < attempts_ && Clock::now() - parcel.sent < longest_repeated_try) {
            store::postpone_relay(connection_, stored.id, pause_after(stored.failures + 1));
        } else {
            log::warn("gave up sending output to {}: {}", quote(stored.relay.url), *ended.failure);
            end(stored, ended.failure);
        }
        under_way_.erase(store::RelayId{ended.id});
        has_news_ = true;
    }

    db::Connection connection_;
    Courier courier_;
    int attempts_;
    db::HintBus& hints_;
    std::map<store::RelayId, Parcel> under_way_;
    std::vector<Courier::Return> returns_;
    Clock::time_point last_look_;
    Clock::time_point next_due_;
    std::atomic<bool> is_watching_ = true;  ///< There is some relay.
    std::atomic<bool> has_news_ = true;
    log::Complaint complain_;
    db::HintBus::Subscription subscription_;
    std::jthread thread_;
};

Relayer::Relayer(const std::string& conninfo, const Courier::Options& courier, int attempts,
                 db::HintBus& hints)
    : worker_{std::make_unique<Worker>(conninfo, courier, attempts, hints)} {}

Relayer::~Relayer() = default;

}  // namespace htcgrid::seg
