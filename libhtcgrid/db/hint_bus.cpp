#include "libhtcgrid/db/hint_bus.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include "schemas/service.sql.hpp"

namespace htcgrid::db {
namespace {

using namespace std::chrono_literals;

/// After a NOTIFY, hints gather for this long. The first after a quiet spell goes at once.
constexpr auto notify_interval = 20ms;
constexpr auto reconnect_interval = 200ms;
/// A connection that only listens would never notice that it has gone silent, so it asks after this long.
constexpr auto ping_interval = 15s;

}  // namespace

HintBus::HintBus(std::string conninfo)
    : connection_{std::move(conninfo)},
      doorbell_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)},
      thread_{[this](const std::stop_token& stop) { run(stop); }} {}

HintBus::Subscription HintBus::subscribe(Listener listener) {
    const std::scoped_lock lock{mutex_};
    const auto place = listeners_.insert(listeners_.end(), std::move(listener));
    return {nullptr, [this, place](void*) {
                const std::scoped_lock leaving{mutex_};
                listeners_.erase(place);
            }};
}

void HintBus::publish(const Hint& hint) {
    if (hint.empty()) return;
    deliver(hint);
    const std::scoped_lock lock{mutex_};
    if (unsent_.empty()) wake();
    unsent_.merge(hint);
}

void HintBus::deliver(const Hint& hint) {
    const std::scoped_lock lock{mutex_};
    for (const Listener& listener : listeners_) listener(hint);
}

void HintBus::wake() const {
    ::eventfd_write(doorbell_.get(), 1);
}

void HintBus::relay(const std::stop_token& stop) {
    connection_.run_script("listen htcgrid; set synchronous_commit = off");
    deliver(Hint::everything());  // Whatever was said while we were away.
    while (!stop.stop_requested()) {
        eventfd_t rings = 0;
        ::eventfd_read(doorbell_.get(), &rings);
        Hint outgoing;
        {
            const std::scoped_lock lock{mutex_};
            std::swap(outgoing, unsent_);
        }
        if (!outgoing.empty()) connection_.run(sql::send_hint, encode(outgoing));
        for (const Notification& notification : connection_.take_notifications()) {
            if (!notification.is_own) deliver(decode_hint(notification.payload));
        }
        if (!outgoing.empty()) std::this_thread::sleep_for(notify_interval);
        std::array<pollfd, 2> watched{{{doorbell_.get(), POLLIN, 0}, {connection_.socket(), POLLIN, 0}}};
        if (!stop.stop_requested() && ::poll(watched.data(), watched.size(), ping_interval / 1ms) == 0)
            connection_.run_script("listen htcgrid");
    }
}

void HintBus::run(const std::stop_token& stop) {
    const std::stop_callback on_stop{stop, [this] { wake(); }};
    while (!stop.stop_requested()) {
        try {
            relay(stop);
        } catch (const Error&) {
            // The services that need the database report its absence.
            std::this_thread::sleep_for(reconnect_interval);
        }
    }
}

}  // namespace htcgrid::db
