#include "launcher/wire/loop.hpp"

#include <optional>
#include <utility>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

namespace htcgrid::net {

namespace asio = boost::asio;
using boost::system::error_code;

struct EventLoop::Parts {
    asio::io_context context{1};
    std::optional<asio::signal_set> signals;
    std::function<void(int)> on_signal;

    void await_signal() {
        if (!signals) return;
        signals->async_wait([this](const error_code& error, int signal) {
            if (error) return;
            await_signal();
            on_signal(signal);
        });
    }
};

EventLoop::EventLoop() : parts_{std::make_unique<Parts>()} {}
EventLoop::~EventLoop() = default;

void EventLoop::run() {
    const auto busy = asio::make_work_guard(parts_->context);
    parts_->context.run();
}

void EventLoop::stop() {
    parts_->context.stop();
}

void EventLoop::post(std::function<void()> work) {
    asio::post(parts_->context, std::move(work));
}

void EventLoop::on_signals(std::initializer_list<int> signals, std::function<void(int)> handler) {
    asio::signal_set& set = parts_->signals.emplace(parts_->context);
    for (const int signal : signals) set.add(signal);
    parts_->on_signal = std::move(handler);
    parts_->await_signal();
}

asio::io_context& EventLoop::context() {
    return parts_->context;
}

struct Timer::State {
    asio::steady_timer timer;
    std::function<void()> on_expiry;
    bool is_set = false;
    std::uint64_t setting = 0;  // A wait that has already completed cannot be cancelled, only outdated.
};

Timer::Timer(EventLoop& loop, std::function<void()> on_expiry)
    : state_{std::make_shared<State>(State{asio::steady_timer{loop.context()}, std::move(on_expiry)})} {}

Timer::~Timer() = default;

void Timer::set(Clock::duration delay) {
    state_->is_set = true;
    state_->timer.expires_after(delay);
    state_->timer.async_wait([weak = std::weak_ptr{state_}, setting = ++state_->setting](const error_code&) {
        const auto state = weak.lock();
        if (state && state->setting == setting && std::exchange(state->is_set, false)) state->on_expiry();
    });
}

void Timer::set_within(Clock::duration delay) {
    if (!state_->is_set || Clock::now() + delay < state_->timer.expiry()) set(delay);
}

void Timer::cancel() {
    state_->is_set = false;
}

}  // namespace htcgrid::net
