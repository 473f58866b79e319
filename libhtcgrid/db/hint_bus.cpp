#include "libhtcgrid/db/hint_bus.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include "schemas/service.sql.hpp"

namespace htcgrid::db {
namespace {

using namespace std::chrono_literals;

/// After a NOTIFY, hints are collected for this long. The first hint after a quiet time is sent at once.
constexpr auto notify_interval = 20ms;
constexpr auto reconnect_interval = 200ms;
/// A connection that only listens would never notice that it has gone silent, so it sends a statement this
/// often.
constexpr auto ping_interval = 15s;

}  // namespace

HintBus::HintBus(std::string conninfo)
    : connection_{std::move(conninfo)},
      wake_fd_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)},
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
    ::eventfd_write(wake_fd_.get(), 1);
}

void HintBus::listen_and_notify(const std::stop_token& stop) {
    connection_.run_script("listen htcgrid; set synchronous_commit = off");
    deliver(Hint::everything());  // Hints may have been missed while we were disconnected.
    while (!stop.stop_requested()) {
        eventfd_t wakeups = 0;
        ::eventfd_read(wake_fd_.get(), &wakeups);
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
        std::array<pollfd, 2> watched{{{wake_fd_.get(), POLLIN, 0}, {connection_.socket(), POLLIN, 0}}};
        if (!stop.stop_requested() && ::poll(watched.data(), watched.size(), ping_interval / 1ms) == 0)
            connection_.run_script("listen htcgrid");
    }
}

void HintBus::run(const std::stop_token& stop) {
    const std::stop_callback on_stop{stop, [this] { wake(); }};
    while (!stop.stop_requested()) {
        try {
            listen_and_notify(stop);
        } catch (const Error&) {
            // The services that need the database report its absence.
            std::this_thread::sleep_for(reconnect_interval);
        }
    }
}

}  // namespace htcgrid::db
